#include "store/watch_files.hpp"

#include "base/files.hpp"
#include "core/protocol/json.hpp"
#include "store/json_file.hpp"

namespace sanity::store {
namespace {

constexpr const char* pace_file = "pace.json";
constexpr const char* stall_file = "stall.json";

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
  return read_json_file<JobPace>(folder_ / pace_file);
}

Stall WatchFiles::stall() const {
  return read_json_file<Stall>(folder_ / stall_file).value_or(Stall());
}

}  // namespace sanity::store
