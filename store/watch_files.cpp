#include "store/watch_files.hpp"

#include "base/files.hpp"
#include "core/protocol/json.hpp"

namespace sanity::store {
namespace {

constexpr const char* pace_file = "pace.json";
constexpr const char* stall_file = "stall.json";

template <typename Value>
std::optional<Value> read_watch_file(const fs::path& file) {
  try {
    return parse_json<Value>(read_file(file));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

void WatchFiles::write(const char* name, const Json& json) const {
  if (fs::exists(folder_)) replace_file(folder_ / name, dump(json), false);
}

void WatchFiles::save(const JobPace& pace) const {
  write(pace_file, pace);
}

void WatchFiles::save(const Stall& stall) const {
  write(stall_file, stall);
}

std::optional<JobPace> WatchFiles::pace() const {
  return read_watch_file<JobPace>(folder_ / pace_file);
}

Stall WatchFiles::stall() const {
  return read_watch_file<Stall>(folder_ / stall_file).value_or(Stall());
}

}  // namespace sanity::store
