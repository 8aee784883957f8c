// The JSON forms of profiles and of the reports of `nodes` and `history`; docs/history.md describes them.
#include "report/fleet.hpp"
#include "store/node_json.hpp"
#include "store/stored_json.hpp"

namespace sanity {

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup
SANITY_JSON_FIELDS(Speed, series, time, value, baseline)
SANITY_JSON_FIELDS(DeviceProfile, id, label, last_seen, replaced, facts, counters, weekly_rises, speeds)
SANITY_JSON_FIELDS(UserJobs, user, jobs, failed)
SANITY_JSON_FIELDS(Streak, check, inconclusive, time, summary)
SANITY_JSON_FIELDS(Profile, time, devices, jobs, streaks)
SANITY_JSON_FIELDS(Curve, series, baseline, means)
SANITY_JSON_FIELDS(Entry, time, count, job, kind, subject, text)
SANITY_JSON_FIELDS(Timeline, curves, findings, kernel_log)
SANITY_JSON_FIELDS(Flag, kind, node, device, summary)
SANITY_JSON_FIELDS(SlowGpu, node, label, model, speed, fleet_median)

void to_json(Json& json, const Drained& drained) {
  json = {{"node", drained.node},   {"ours", drained.ours},           {"reason", drained.reason},
          {"since", drained.since}, {"next_step", drained.next_step}, {"evidence", nullptr}};
  if (drained.evidence) json["evidence"] = *drained.evidence;
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

namespace fs = std::filesystem;

constexpr int profile_format = 1;
constexpr int timeline_format = 1;

template <typename Stored>
std::optional<Stored> read_if_there(const fs::path& file, int format, std::vector<std::string>& unreadable) {
  try {
    return read_stored(file, format).get<Stored>();
  } catch (const std::exception& cause) {
    if (std::error_code error; fs::exists(file, error) || error)
      unreadable.push_back(file.string() + ": " + printable(cause.what(), 200));
    return std::nullopt;
  }
}

}  // namespace

std::optional<Profile> read_profile(const fs::path& folder, std::vector<std::string>& unreadable) {
  return read_if_there<Profile>(folder / "profile.json", profile_format, unreadable);
}

std::optional<Timeline> read_timeline(const fs::path& folder, std::vector<std::string>& unreadable) {
  return read_if_there<Timeline>(folder / "timeline.json", timeline_format, unreadable);
}

void write_history(const fs::path& folder, const Profile& profile, const Timeline& timeline) {
  write_stored(folder / "profile.json", profile_format, profile);
  write_stored(folder / "timeline.json", timeline_format, timeline);
}

std::string to_json_text(const FleetReport& report) {
  return dump({{"schema", 1},
               {"node_count", report.node_count},
               {"drained", report.drained},
               {"suspects", report.suspects},
               {"inconclusive", report.inconclusive},
               {"slowest", report.slowest},
               {"notes", report.notes}},
              2) +
         "\n";
}

std::string to_json_text(const NodeReport& report) {
  return dump({{"schema", 1},
               {"node", report.node},
               {"state", report.state},
               {"drained", report.drained ? Json(*report.drained) : Json()},
               {"time", report.profile.time},
               {"flags", report.flags},
               {"devices", report.profile.devices},
               {"jobs", report.profile.jobs},
               {"curves", report.timeline.curves},
               {"findings", report.timeline.findings},
               {"incidents", report.incidents},
               {"notes", report.notes}},
              2) +
         "\n";
}

std::string to_rma_json_text(const NodeReport& report) {
  Json devices = Json::array();
  for (const DeviceProfile& device : report.profile.devices)
    devices.emplace_back(device)["rma_reason"] = rma_reason(device);
  return dump({{"schema", 1},
               {"node", report.node},
               {"devices", devices},
               {"incidents", report.incidents},
               {"kernel_log", report.timeline.kernel_log},
               {"notes", report.notes}},
              2) +
         "\n";
}

}  // namespace sanity
