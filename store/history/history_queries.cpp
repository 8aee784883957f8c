// What an archive makes of its tables for the login nodes.
#include <algorithm>

#include "store/history/history.hpp"

namespace sanity::store {
namespace {

BaselineKey series_in(const Database::Row& row) {
  return {row[0].text, row[1].text, row[2].text, row[3].text, row[4].text};
}

std::vector<Entry> latest_entries(Database& database, const std::string& table) {
  std::vector<Entry> entries;
  for (const auto& row : database.run("SELECT time, count, job, kind, subject, text FROM " + table +
                                      " ORDER BY day DESC, time DESC LIMIT 50"))
    entries.push_back({row[0].integer, row[1].integer, row[2].integer, row[3].text, row[4].text, row[5].text});
  return entries;
}

void fill_in(DeviceProfile& device, Database& database, const Baselines& baselines, std::int64_t today) {
  for (const auto& row : database.run("SELECT name, value FROM facts WHERE device = ?", {device.id}))
    device.facts[row[0].text] = row[1].text;
  for (const auto& row : database.run("SELECT name, value FROM counters WHERE device = ?", {device.id}))
    device.counters[row[0].text] = row[1].integer;
  for (const auto& row : database.run("SELECT name, max(?1 - day, 0) / 7 AS week, sum(count) FROM rises "
                                      "WHERE day > ?1 - 28 AND device = ?2 GROUP BY name, week",
                                      {today, device.id})) {
    auto& weeks = device.weekly_rises[row[0].text];
    weeks.resize(4);
    weeks.at(row[1].integer) = row[2].integer;
  }
  for (const auto& row : database.run("SELECT device, name, workload, driver, limits, time, sum / count FROM figures "
                                      "WHERE device = ? AND name = 'gemm' ORDER BY day DESC, time DESC LIMIT 1",
                                      {device.id})) {
    device.speeds.push_back(
        {series_in(row), row[5].integer, row[6].real, baseline_of(baselines, series_in(row)).value_or(0)});
  }
}

// MIG instances share a slot with each other and with their GPU, which alone is read by the check `gpu`.
std::pair<std::string, std::string> place_of(const DeviceProfile& device) {
  return {lower(device.fact("bus_id")), device.facts.contains("driver") ? "" : device.label};
}

bool displaces(const DeviceProfile& later, const DeviceProfile& earlier) {
  return later.last_seen > earlier.last_seen && place_of(later) == place_of(earlier);
}

}  // namespace

Profile History::profile(const Baselines& baselines, std::int64_t now) {
  Profile profile{.time = now};
  for (const auto& row :
       database_.run("SELECT * FROM (SELECT id, label, time FROM devices ORDER BY time DESC LIMIT 64) "
                     "ORDER BY length(label), label, time DESC")) {
    fill_in(profile.devices.emplace_back(DeviceProfile{row[0].text, row[1].text, row[2].integer}), database_, baselines,
            now / seconds_per_day);
  }
  for (DeviceProfile& device : profile.devices)
    device.replaced = std::ranges::any_of(profile.devices, [&](const auto& other) { return displaces(other, device); });
  for (const auto& row : database_.run("SELECT user, sum(count) AS all_jobs, sum(failed) FROM jobs WHERE day >= ? "
                                       "GROUP BY user ORDER BY all_jobs DESC LIMIT 100",
                                       {(now - config_.history.offender_window.count()) / seconds_per_day}))
    profile.jobs.push_back({row[0].text, row[1].integer, row[2].integer});
  for (const auto& row : database_.run("SELECT name, count, time, summary FROM streaks"))
    profile.streaks.push_back({row[0].text, row[1].integer, row[2].integer, row[3].text});
  return profile;
}

Timeline History::timeline(const Baselines& baselines, std::int64_t now) {
  constexpr std::size_t most_curves = 128;
  Timeline timeline{.findings = latest_entries(database_, "findings"),
                    .kernel_log = latest_entries(database_, "kernel_log")};
  // A mean for each of the last 7 days, and before that for each 30.
  for (const auto& row : database_.run(
           "SELECT device, name, workload, driver, limits, min(day) AS first, sum(sum) / sum(count) FROM figures "
           "GROUP BY 1, 2, 3, 4, 5, CASE WHEN day > ? - 7 THEN day ELSE day / 30 END ORDER BY 1, 2, 3, 4, 5, first",
           {now / seconds_per_day})) {
    const BaselineKey series = series_in(row);
    if (timeline.curves.empty() || timeline.curves.back().series != series)
      timeline.curves.push_back({series, baseline_of(baselines, series).value_or(0)});
    timeline.curves.back().means.emplace_back(row[5].integer * seconds_per_day, row[6].real);
  }
  std::ranges::stable_sort(timeline.curves, std::greater(),
                           [](const Curve& curve) { return curve.means.back().first; });
  timeline.curves.resize(std::min(timeline.curves.size(), most_curves));
  return timeline;
}

}  // namespace sanity::store
