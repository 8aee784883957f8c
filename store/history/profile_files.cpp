#include "store/history/profile.hpp"
#include "store/node_json.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(Speed, series, time, value, baseline)
SANITY_JSON_FIELDS(DeviceProfile, id, label, last_seen, replaced, facts, counters, weekly_rises, speeds)
SANITY_JSON_FIELDS(UserJobs, user, jobs, failed)
SANITY_JSON_FIELDS(Streak, check, inconclusive, time, summary)
SANITY_JSON_FIELDS(Profile, time, devices, jobs, streaks)
SANITY_JSON_FIELDS(Curve, series, baseline, means)
SANITY_JSON_FIELDS(Entry, time, count, job, kind, subject, text)
SANITY_JSON_FIELDS(Timeline, curves, findings, kernel_log, coverage)

namespace {

constexpr int profile_format = 1;
constexpr int timeline_format = 1;
constexpr int exposures_format = 1;

struct ExposuresFile {
  Exposures exposures;
};

SANITY_JSON_FIELDS(ExposuresFile, exposures)

template <typename Stored>
std::optional<Stored> read_or_note(const fs::path& file, int format, std::vector<std::string>& unreadable) {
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
  return read_or_note<Profile>(folder / "profile.json", profile_format, unreadable);
}

std::optional<Timeline> read_timeline(const fs::path& folder, std::vector<std::string>& unreadable) {
  return read_or_note<Timeline>(folder / "timeline.json", timeline_format, unreadable);
}

void write_history(const fs::path& folder, const Profile& profile, const Timeline& timeline) {
  write_stored(folder / "profile.json", profile_format, profile);
  write_stored(folder / "timeline.json", timeline_format, timeline);
}

Exposures read_exposures(const fs::path& folder, std::vector<std::string>& unreadable) {
  return read_or_note<ExposuresFile>(folder / "exposures.json", exposures_format, unreadable)
      .value_or(ExposuresFile())
      .exposures;
}

void write_exposures(const fs::path& folder, const Exposures& exposures) {
  write_stored(folder / "exposures.json", exposures_format, ExposuresFile{exposures});
}

}  // namespace sanity::store
