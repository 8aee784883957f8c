#include "store/history/history.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/model/wording.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {
namespace {

constexpr int history_format = 1;
constexpr std::int64_t publish_every_seconds = 600;

constexpr const char* schema = R"(
  BEGIN;
  CREATE TABLE devices (id TEXT PRIMARY KEY, label TEXT, day INTEGER, time INTEGER, boot TEXT);
  CREATE TABLE facts (device TEXT, name TEXT, value TEXT, PRIMARY KEY (device, name)) WITHOUT ROWID;
  CREATE TABLE counters (device TEXT, name TEXT, value INTEGER, PRIMARY KEY (device, name)) WITHOUT ROWID;
  CREATE TABLE rises (day INTEGER, device TEXT, name TEXT, count INTEGER, UNIQUE (day, device, name));
  CREATE TABLE figures (day INTEGER, device TEXT, name TEXT, workload TEXT, driver TEXT, limits TEXT,
    time INTEGER, count INTEGER, sum REAL, UNIQUE (day, device, name, workload, driver, limits));
  CREATE TABLE findings (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
  CREATE TABLE kernel_log (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
  CREATE TABLE jobs (day INTEGER, user TEXT, count INTEGER, failed INTEGER, UNIQUE (day, user));
  CREATE TABLE streaks (name TEXT PRIMARY KEY, count INTEGER, time INTEGER, summary TEXT);
  CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER);
  PRAGMA user_version = 1;
  COMMIT;
)";

// For each year of history.keep.
constexpr auto most_rows = std::to_array<std::pair<std::string_view, int>>({{"devices", 1000},
                                                                            {"rises", 20'000},
                                                                            {"figures", 50'000},
                                                                            {"findings", 5000},
                                                                            {"kernel_log", 5000},
                                                                            {"jobs", 20'000}});

struct Counted {
  std::string_view name;
  bool is_volatile;  // it starts from 0 at a reboot or a reset; the others live in the GPU
  bool is_news;
};

constexpr auto counter_rules = std::to_array<Counted>({
    {"ecc_corrected", true, false},
    {"ecc_uncorrected", true, true},
    {"sram_uncorrected", true, true},
    {"remapped_rows", false, true},
    {"retired_pages", false, true},
});

std::int64_t day_of(std::int64_t time) {
  return time / seconds_per_day;
}

std::string boot_of(const Record& record) {
  for (const Measurement& measurement : record.measurements) {
    for (const Reading& reading : measurement.readings) {
      if (measurement.check == "gpu" && reading.facts.contains("boot")) return reading.facts.at("boot");
    }
  }
  return "";
}

}  // namespace

History::History(const fs::path& file, const Config& config) : database_(file), config_(config) {
  const auto format = static_cast<int>(database_.run("PRAGMA user_version").at(0).at(0).integer);
  if (format > history_format) throw NewerFormat(format);
  // Making and removing the journal costs more than the record does.
  database_.run_script("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = NORMAL;");
  if (format == 0) database_.run_script(schema);
}

void History::add_rise(const std::string& device, const std::string& counter, std::int64_t time, std::int64_t count) {
  database_.run(
      "INSERT INTO rises VALUES (?, ?, ?, ?) ON CONFLICT (day, device, name) DO UPDATE SET count = count + ?4",
      {day_of(time), device, counter, count});
}

bool History::add_device(const DeviceProfile& device, const std::string& boot) {
  const auto known = database_.run("SELECT time, boot FROM devices WHERE id = ?", {device.id});
  // Writers may overtake each other, and an older reading would look like a reset. One far ahead had a wrong clock.
  const std::int64_t ahead = known.empty() ? 0 : known[0][0].integer - device.last_seen;
  if (ahead > 0 && ahead < 7 * seconds_per_day) return false;
  bool news = known.empty();
  const bool counts = !boot.empty() && !device.counters.empty();
  const std::string earlier_boot = known.empty() ? "" : known[0][1].text;
  const bool rebooted = counts && earlier_boot != boot;
  database_.run(
      "INSERT INTO devices VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET label = ?2, day = ?3, time = ?4, boot "
      "= ?5",
      {device.id, device.label, day_of(device.last_seen), device.last_seen, counts ? boot : earlier_boot});

  auto facts = device.facts;
  for (const auto& row : database_.run("SELECT name, value FROM facts WHERE device = ?", {device.id})) {
    if (device.fact(row[0].text) == row[1].text) facts.erase(row[0].text);
  }
  for (const auto& [name, value] : facts)
    database_.run("REPLACE INTO facts VALUES (?, ?, ?)", {device.id, name, value});

  std::map<std::string, std::int64_t> before;
  for (const auto& row : database_.run("SELECT name, value FROM counters WHERE device = ?", {device.id}))
    before[row[0].text] = row[1].integer;
  for (const auto& [name, value] : device.counters) {
    // A total says nothing of when, so the first is no rise.
    const bool first = !before.contains(name);
    if (first || before[name] != value)
      database_.run("REPLACE INTO counters VALUES (?, ?, ?)", {device.id, name, value});
    const auto* rule = std::ranges::find(counter_rules, name, &Counted::name);
    if (first || rule == counter_rules.end()) continue;
    const bool restarted = rule->is_volatile && (rebooted || value < before[name]);
    const std::int64_t rise = restarted ? value : value - before[name];
    if (rise <= 0) continue;
    add_rise(device.id, name, device.last_seen, rise);
    news |= rule->is_news;
  }
  return news;
}

bool History::add_figures(const Record& record, const std::string& driver) {
  bool news = false;
  for (const Measurement& measurement : record.measurements) {
    const auto figure = own_figure(measurement);
    if (!figure) continue;
    const BaselineKey series = series_of(measurement, driver);
    news = news || database_
                       .run("SELECT 1 FROM figures WHERE day = ? AND device = ? AND name = ? LIMIT 1",
                            {day_of(record.time), series.device, series.check})
                       .empty();
    database_.run(
        "INSERT INTO figures VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?) ON CONFLICT (day, device, name, workload, driver, "
        "limits) "
        "DO UPDATE SET time = max(time, ?7), count = count + 1, sum = sum + ?8",
        {day_of(record.time), series.device, series.check, series.workload, series.driver, series.limits, record.time,
         *figure});
  }
  return news;
}

void History::add_wrong_results(const Record& record) {
  std::set<std::string> labels;
  for (const Finding& finding : record.findings) {
    if (finding.reason == Reason::wrong_result && finding.drill.empty() && finding.node == record.node)
      labels.insert(finding.device);
  }
  for (const DeviceProfile& device : devices_in(record.measurements, record.time)) {
    if (labels.contains(device.label)) add_rise(device.id, wrong_results, record.time, 1);
  }
}

bool History::add_streaks(const Record& record) {
  std::map<std::string, const Finding*> worst;
  for (const Finding& finding : record.findings) {
    const Finding*& kept = worst[finding.check];
    if (kept == nullptr || finding.verdict > kept->verdict) kept = &finding;
  }
  // The checks as a whole have a finding only when something is amiss.
  const Finding sound{.verdict = Verdict::pass};
  if (!worst.empty() && record.stage != Stage::epilog && record.stage != Stage::daemon) worst.emplace("", &sound);

  std::map<std::string, std::int64_t> counts;
  for (const auto& row : database_.run("SELECT name, count FROM streaks")) counts[row[0].text] = row[1].integer;
  bool news = false;
  for (const auto& [check, finding] : worst) {
    const std::int64_t count = counts[check];
    if (finding->verdict == Verdict::inconclusive) {
      database_.run("REPLACE INTO streaks VALUES (?, ?, ?, ?)",
                    {check, count + 1, record.time, printable(finding->summary(), 200)});
      news |= count + 1 == config_.notify.inconclusive_in_a_row;
    } else if (count > 0 && finding->verdict != Verdict::skipped) {
      database_.run("DELETE FROM streaks WHERE name = ?", {check});
      news |= count >= config_.notify.inconclusive_in_a_row;
    }
  }
  return news;
}

void History::add_entry(const std::string& table, const Entry& entry) {
  database_.run(
      "INSERT INTO " + table +
          " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (day, kind, subject) "
          "DO UPDATE SET time = ?4, count = count + ?5, job = ?6, text = ?7",
      {day_of(entry.time), entry.kind, entry.subject, entry.time, entry.count, entry.job, printable(entry.text, 400)});
}

void History::prune(std::int64_t now) {
  const std::int64_t hour = now / 3600;
  if (!database_.run("SELECT 1 FROM marks WHERE name = 'pruned' AND value = ?", {hour}).empty()) return;
  const std::int64_t years = (config_.history.keep - 1s) / one_year + 1;
  for (const auto& [table, rows] : most_rows) {
    database_.run(fmt::format("DELETE FROM {0} WHERE day < ? OR rowid IN "
                              "(SELECT rowid FROM {0} ORDER BY day DESC LIMIT -1 OFFSET {1})",
                              table, rows * years),
                  {day_of(now - config_.history.keep.count())});
  }
  database_.run_script(
      "DELETE FROM facts WHERE device NOT IN (SELECT id FROM devices);"
      "DELETE FROM counters WHERE device NOT IN (SELECT id FROM devices);");
  database_.run("REPLACE INTO marks VALUES ('pruned', ?)", {hour});
}

void History::add(const Record& record, const std::string& driver, std::int64_t trusted_now) {
  database_.run("BEGIN IMMEDIATE");
  bool news = record.stage == Stage::retest;
  for (const DeviceProfile& device : devices_in(record.measurements, record.time))
    news |= add_device(device, boot_of(record));
  news |= add_figures(record, driver);
  news |= add_streaks(record);
  add_wrong_results(record);
  for (const Finding& finding : record.findings) {
    if (finding.verdict <= Verdict::pass) continue;
    const std::string kind(trim(fmt::format("{} {}", name_of(finding.verdict), finding.check)));
    std::string text = finding.summary() + (finding.drill.empty() ? "" : " (drill)");
    if (const std::string command = command_to_reproduce(finding); !command.empty())
      text = fmt::format("{}; to reproduce: {}", printable(text, 300), command);
    add_entry("findings", {record.time, 1, record.job, kind, finding.device, text});
    news |= is_failure(finding.verdict);
  }
  for (const Entry& entry : kernel_messages_in(record.measurements, record.time, record.job))
    add_entry("kernel_log", entry);
  if (record.repaired) database_.run("DELETE FROM jobs");
  if (record.stage == Stage::epilog) {
    database_.run(
        "INSERT INTO jobs VALUES (?, ?, 1, ?) ON CONFLICT (day, user) DO UPDATE SET count = count + 1, failed = failed "
        "+ ?3",
        {day_of(record.time), record.user, std::int64_t{record.job_failed ? 1 : 0}});
  }
  if (news) database_.run("DELETE FROM marks WHERE name = 'published'");
  prune(trusted_now);
  database_.run("COMMIT");
}

bool History::is_due(std::int64_t now) {
  return database_
      .run("SELECT 1 FROM marks WHERE name = 'published' AND abs(? - value) < ?", {now, publish_every_seconds})
      .empty();
}

void History::mark_published(std::int64_t now) {
  database_.run("REPLACE INTO marks VALUES ('published', ?)", {now});
}

}  // namespace sanity::store
