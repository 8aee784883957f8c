#include "store/folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <fstream>

#include <fmt/format.h>
#include <pwd.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/process.hpp"
#include "core/config/slurm_conf.hpp"

namespace sanity::store {
namespace {

constexpr std::chrono::seconds state_dir_patience{5};

// A server that squashes root gives our files another owner.
bool owns_our_files(uid_t uid, const fs::path& folder) {
  std::string name = folder / ".owner.XXXXXX";
  const Descriptor trial(mkstemp(name.data()));
  struct stat made{};
  return trial.get() >= 0 && unlink(name.c_str()) == 0 && fstat(trial.get(), &made) == 0 && made.st_uid == uid;
}

// Empty if it is guarded, or cannot be seen.
std::string why_unguarded(const fs::path& folder) {
  struct stat seen{};
  if (stat(folder.c_str(), &seen) != 0) return "";
  if ((seen.st_mode & (seen.st_gid == 0 ? S_IWOTH : S_IWOTH | S_IWGRP)) != 0)
    return "is open to writing by others than its owner";
  const uid_t owner = seen.st_uid;
  const bool trusted = owner == geteuid() || is_root_or_slurm(owner) || owns_our_files(owner, folder);
  return trusted ? "" : fmt::format("belongs to user {}, and not to root", owner);
}

// Whoever uses the files deals with their errors.
std::string touch_and_read(const fs::path& state_dir) {
  // A frozen file system holds up writers alone.
  if (geteuid() == 0) utimensat(AT_FDCWD, state_dir.c_str(), nullptr, 0);
  std::error_code error;
  for (const fs::path& folder : {state_dir, state_dir / "watch", state_dir / "passes"}) {
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
      if (!entry->is_directory(error)) std::ifstream(entry->path()).peek();
    }
  }
  return geteuid() == 0 ? why_unguarded(state_dir) : "";
}

// A user's process cannot leave its step, and one that is stuck there gets the node drained as "Kill task failed". So
// it takes root's word for a hang.
std::string trouble_with(const Config& config) {
  constexpr const char* hangs = "does not answer";
  const fs::path mark = config.run_dir / "state-dir-hangs";
  std::error_code ignored;
  if (geteuid() != 0 && fs::exists(mark, ignored)) return hangs;
  const auto answer = ask_detached([&] { return touch_and_read(config.state_dir); }, state_dir_patience);
  answer ? fs::remove(mark, ignored) : fs::create_directories(mark, ignored);
  return answer.value_or(hangs);
}

}  // namespace

bool is_root_or_slurm(uid_t uid) try {
  const passwd* user = uid == 0 ? nullptr : getpwuid(uid);
  const auto names_it = [&](const ConfLine& line) { return value_of(line, "slurmuser") == user->pw_name; };
  return uid == 0 || (user != nullptr && std::ranges::any_of(read_conf_lines(slurm_conf_path()), names_it));
} catch (const std::system_error&) {
  return false;
}

void require_guarded(const fs::path& folder) {
  fs::create_directories(folder);
  if (const std::string why = why_unguarded(folder); !why.empty())
    throw std::system_error(EPERM, std::generic_category(), folder.string() + " is not used, since it " + why);
}

Config with_sound_state_dir(Config config) {
  config.state_dir_trouble = trouble_with(config);
  if (config.state_dir_trouble.empty()) return config;
  syslog(LOG_ERR, "%s is not used, since it %s", config.state_dir.c_str(), config.state_dir_trouble.c_str());
  config.state_dir = config.run_dir / "state";
  return config;
}

TrustedTime trusted_time(const fs::path& root, const std::string& stamp, std::int64_t now, std::chrono::seconds keep) {
  constexpr std::int64_t hour = 3600;
  std::int64_t trusted = 0;
  std::int64_t seen_at = 0;  // by the clock of the caller that set it
  const bool known = static_cast<bool>(std::ifstream(root / stamp) >> trusted >> seen_at);
  if (known && std::abs(now - seen_at) < hour) return {std::min(trusted, now)};
  // Release 0.1.0 left the time of its last pruning.
  struct stat earlier{};
  const bool begins = !known && stat((root / "jobs/.pruned").c_str(), &earlier) != 0;
  if (!known) trusted = seen_at = begins ? now : earlier.st_mtime;
  const std::int64_t step = std::min(2 * std::abs(now - seen_at), std::max(keep.count() / 10, 2 * hour));
  trusted = std::clamp(now, trusted - step, trusted + step);
  // A full disk needs its pruning all the more.
  or_log([&] { replace_file(root / stamp, fmt::format("{} {}", trusted, now)); });
  return {begins ? 0 : std::min(trusted, now), true};
}

}  // namespace sanity::store
