#include "store/drain_log.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <system_error>

#include <fmt/format.h>

namespace sanity::store {
namespace {

// One that has just been withdrawn, or is damaged, reads as long past.
LoggedDrain logged_drain(const fs::path& link) {
  std::error_code gone;
  LoggedDrain drain;
  std::istringstream(fs::read_symlink(link, gone).string()) >> drain.time >> drain.node;
  return drain;
}

std::map<std::uint32_t, LoggedDrain> logged_drains(const fs::path& folder) {
  std::map<std::uint32_t, LoggedDrain> drains;
  if (!fs::exists(folder)) return drains;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (std::uint32_t number = 0; std::istringstream(entry.path().filename().string()) >> number)
      drains[number] = logged_drain(entry.path());
  }
  return drains;
}

}  // namespace

std::vector<LoggedDrain> DrainLog::read() const {
  std::vector<LoggedDrain> drains;
  for (auto& [number, drain] : logged_drains(folder_)) drains.push_back(std::move(drain));
  return drains;
}

std::vector<std::string> DrainLog::enter(const std::vector<std::string>& nodes, const Brake& brake, std::time_t now,
                                         std::time_t released_at) const {
  fs::create_directories(folder_);
  const auto known = logged_drains(folder_);
  std::uint32_t last = known.empty() ? 0 : known.rbegin()->first;
  const auto kept_for = brake.window + std::chrono::days(1);
  int recent = 0;
  for (const auto& [number, drain] : known) {
    if (is_in_window(brake, drain.time, now, released_at)) ++recent;
    // The latest stay, so that no number is used twice, and a clock that is far ahead releases no brake.
    if (last - number >= static_cast<std::uint32_t>(std::max(1, brake.max_nodes)) &&
        now - drain.time > kept_for.count())
      withdraw(std::to_string(number));
  }

  std::vector<std::string> entries;
  // A number that is taken belongs to a drain that was entered since the listing, and that counts too.
  for (; entries.size() < nodes.size() && recent < brake.max_nodes; ++recent) {
    const std::string entry = std::to_string(++last);
    std::error_code error;
    fs::create_symlink(fmt::format("{} {}", now, nodes[entries.size()]), folder_ / entry, error);
    if (error && error != std::errc::file_exists) throw std::system_error(error, "cannot write in " + folder_.string());
    if (!error) entries.push_back(entry);
  }
  return entries;
}

void DrainLog::withdraw(const std::string& entry) const {
  fs::remove(folder_ / entry);
}

}  // namespace sanity::store
