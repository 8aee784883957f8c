#include "slurm/sacct_cache.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/spawn.hpp"

namespace sanity::slurm {

fs::path own_cache_folder() {
  if (const fs::path chosen = variable("XDG_CACHE_HOME"); chosen.is_absolute()) return chosen / "sanity-check";
  // Under sudo, HOME may be another user's.
  const passwd* user = getpwuid(geteuid());
  return user == nullptr ? fs::path() : fs::path(user->pw_dir) / ".cache/sanity-check";
}

SacctCache::SacctCache(fs::path folder, const std::string& source)
    : folder_(std::move(folder)), source_(std::hash<std::string>()(source)) {}

// The jobs may be private, and nobody else may forge them.
bool SacctCache::is_private() const {
  struct stat status{};
  return lstat(folder_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

fs::path SacctCache::file_of(std::int64_t window_start) const {
  return folder_ / fmt::format("sacct.{:016x}.{}", source_, window_start);
}

std::optional<std::string> SacctCache::find(std::int64_t window_start) const {
  std::optional<std::string> answer;
  if (is_private()) or_log([&] { answer = read_if_there(file_of(window_start)); });
  return answer;
}

void SacctCache::keep(std::int64_t window_start, const std::string& answer) const {
  if (folder_.empty()) return;
  mkdir(folder_.parent_path().c_str(), S_IRWXU);
  mkdir(folder_.c_str(), S_IRWXU);
  if (is_private()) or_log([&] { replace_file(file_of(window_start), answer); });
}

void SacctCache::forget(std::int64_t window_start) const {
  if (std::error_code ignored; is_private()) fs::remove(file_of(window_start), ignored);
}

}  // namespace sanity::slurm
