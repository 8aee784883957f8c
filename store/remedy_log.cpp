#include "store/remedy_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <system_error>

#include <fmt/format.h>

#include "base/descriptor.hpp"

namespace sanity::store {
namespace {

fs::path entry_of_attempt(const fs::path& folder, std::uint32_t number) {
  return folder / std::to_string(number);
}

fs::path end_of_attempt(const fs::path& folder, std::uint32_t number) {
  return folder / fmt::format("{}.over", number);
}

// Nothing if its node has just removed it.
std::optional<RemedyAttempt> read_attempt(const fs::path& folder, std::uint32_t number) {
  const fs::path link = entry_of_attempt(folder, number);
  std::error_code error;
  std::istringstream words(fs::read_symlink(link, error).string());
  if (error == std::errc::no_such_file_or_directory) return std::nullopt;
  RemedyAttempt attempt{.number = number, .over = fs::is_symlink(end_of_attempt(folder, number))};
  std::string remedy;
  if (!(words >> attempt.time >> attempt.node >> remedy >> attempt.drained_at))
    throw std::runtime_error(link.string() + " is damaged; no remedy is carried out until it is removed");
  attempt.remedy = parse_name<Remedy>("remedy", remedy);
  words >> attempt.boot;
  return attempt;
}

// False if the name is taken.
bool make_lasting_link(const std::string& text, const fs::path& link) {
  std::error_code error;
  fs::create_symlink(text, link, error);
  if (error == std::errc::file_exists) return false;
  if (error) throw std::system_error(error, "cannot write " + link.string());
  // A reboot may come next. Where a folder cannot be synchronised, the server has the link already.
  const Descriptor folder(open(link.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  fsync(folder.get());
  return true;
}

}  // namespace

RemedyAttempts RemedyLog::read() const {
  RemedyAttempts attempts;
  if (!fs::exists(folder_)) return attempts;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    std::uint32_t number = 0;
    if (!(std::istringstream(name) >> number) || name != std::to_string(number)) continue;
    if (auto attempt = read_attempt(folder_, number)) attempts.push_back(std::move(*attempt));
  }
  std::ranges::sort(attempts, {}, &RemedyAttempt::number);
  return attempts;
}

std::string RemedyLog::enter(RemedyAttempt& attempt, const RemedySettings& settings) const {
  fs::create_directories(folder_);
  RemedyAttempts known = read();
  const std::string text = fmt::format("{} {} {} {} {}", attempt.time, attempt.node, name_of(attempt.remedy),
                                       attempt.drained_at, attempt.boot);
  for (attempt.number = known.empty() ? 1 : known.back().number + 1;; ++attempt.number) {
    if (std::string limit = remedy_limit_reached(settings, known, attempt.node, attempt.time); !limit.empty())
      return limit;
    // Left by an entry that an administrator has removed.
    if (fs::is_symlink(end_of_attempt(folder_, attempt.number)) && !read_attempt(folder_, attempt.number)) continue;
    if (make_lasting_link(text, entry_of_attempt(folder_, attempt.number))) break;
    if (auto other = read_attempt(folder_, attempt.number)) known.push_back(std::move(*other));
  }
  // Each node removes only its own, so that one whose clock is ahead cannot clear the record of others.
  for (const RemedyAttempt& old : known) {
    if (old.node != attempt.node || old.drained_at == attempt.drained_at ||
        attempt.time - old.time <= settings.window.count())
      continue;
    fs::remove(entry_of_attempt(folder_, old.number));
    fs::remove(end_of_attempt(folder_, old.number));
  }
  return "";
}

void RemedyLog::end(const RemedyAttempt& attempt) const {
  make_lasting_link("over", end_of_attempt(folder_, attempt.number));
}

}  // namespace sanity::store
