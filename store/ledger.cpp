#include "store/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/format.h>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/judge/job_failure.hpp"
#include "store/baselines.hpp"
#include "store/folders.hpp"
#include "store/incidents.hpp"
#include "store/json_file.hpp"
#include "store/outbox.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(StruckTry, job, restart, began, time, script_ran, action, drill, not_ready, nodes, gpus)

// A bare row, since a year of 2,000 nodes has 730,000.
// NOLINTBEGIN(misc-use-internal-linkage): the library finds them by their arguments
void to_json(Json& json, const LedgerDay& day) {
  json = {day.first,
          day.last,
          day.before.node_ms,
          day.before.gpu_ms,
          day.postmortems.node_ms,
          day.postmortems.gpu_ms,
          day.epilogs.node_ms,
          day.epilogs.gpu_ms};
}

void from_json(const Json& json, LedgerDay& day) {
  const auto row = json.get<std::array<std::int64_t, 8>>();
  day = {row[0], row[1], {row[2], row[3]}, {row[4], row[5]}, {row[6], row[7]}};
}
// NOLINTEND(misc-use-internal-linkage)

SANITY_JSON_FIELDS(LedgerPage, days, tries)

namespace {

constexpr int ledger_format = 1;
constexpr std::string_view page_prefix = "ledger.";
constexpr std::int64_t page_seconds = 92 * seconds_per_day;
constexpr std::size_t most_tries_on_page = 500;
constexpr std::int64_t post_every_seconds = 600;

struct OpenPage {
  std::string node;
  std::string name;  // ledger.BEGUN.RANDOM.json
  std::int64_t begun = 0;
  std::int64_t posted_at = 0;
  std::int64_t posted_ms = 0;
  std::int64_t total_ms = 0;
  LedgerPage page;
};

SANITY_JSON_FIELDS(OpenPage, node, name, begun, posted_at, posted_ms, total_ms, page)

OpenPage new_page(const Record& record) {
  return {record.node, fmt::format("{}{}.{:08x}.json", page_prefix, record.time, std::random_device()()), record.time};
}

// A stage that is entered late may have begun before the page. One that is days before it had a wrong clock.
bool has_room(const OpenPage& open, std::int64_t time) {
  return !open.name.empty() && time > open.begun - seconds_per_day && time < open.begun + page_seconds &&
         open.page.tries.size() < most_tries_on_page;
}

void add_time(OpenPage& open, const Record& record, const JobExtent& job) {
  auto& days = open.page.days;
  const auto day_of = [](const LedgerDay& day) { return day.first / seconds_per_day; };
  const auto found = std::ranges::find(days, record.time / seconds_per_day, day_of);
  LedgerDay& day = found != days.end() ? *found : days.emplace_back(LedgerDay{record.time, record.time});
  day.first = std::min(day.first, record.time);
  day.last = std::max(day.last, record.time);
  // The daemon looks while the job works.
  if (record.stage == Stage::daemon) return;
  const bool of_all_nodes = record.stage == Stage::gate || spans_job(record.stage);
  const std::int64_t node_ms = std::llround(1000 * record.seconds) * (of_all_nodes ? job.nodes : 1);
  HeldTime* held = &day.before;
  if (record.stage == Stage::postmortem) held = &day.postmortems;
  if (record.stage == Stage::epilog) held = &day.epilogs;
  held->node_ms += node_ms;
  held->gpu_ms += node_ms * job.gpus_per_node;
  open.total_ms += node_ms;
}

// So that a stream of short jobs writes little to shared_dir, while what is missing there stays under 1%.
bool is_due(const OpenPage& open, std::int64_t now) {
  return std::abs(now - open.posted_at) >= post_every_seconds || 100 * (open.total_ms - open.posted_ms) > open.total_ms;
}

void post_page(const Config& config, const OpenPage& open) {
  Outbox(config).post(
      [&](const fs::path& root) { write_stored(node_folder(root, open.node) / open.name, ledger_format, open.page); });
}

// Each with the time at which it was full at the latest.
std::vector<std::pair<std::int64_t, fs::path>> list_pages(const fs::path& folder) {
  std::vector<std::pair<std::int64_t, fs::path>> pages;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(page_prefix) && name.ends_with(".json"))
      pages.emplace_back(std::strtoll(name.c_str() + page_prefix.size(), nullptr, 10) + page_seconds, entry->path());
  }
  return pages;
}

}  // namespace

std::optional<StruckTry> struck_try_in(const Record& record, const JobExtent& job) {
  const bool acted = record.action != JobAction::ran || !record.dropped.empty();
  const bool ended = acted || (record.stage == Stage::epilog && record.job_failed);
  const bool judged = is_hardware(record.verdict.cause);
  if (record.job == 0 || record.stage == Stage::gate || (!ended && !judged)) return std::nullopt;
  const bool script_ran = follows_job_start(record.stage);
  Findings causes = record.findings;
  std::erase_if(causes, [&](const Finding& finding) {
    const bool by_root = !finding.by_user && finding.measured_by == MeasuredBy::root;
    return !by_root || look_up_check(finding.check) == nullptr ||
           (script_ran ? !is_hardware_cause(finding) : !is_failure(finding.verdict));
  });
  if (causes.empty() && !judged) return std::nullopt;
  const auto all_are = [&](const auto& test) { return !causes.empty() && std::ranges::all_of(causes, test); };
  return StruckTry{.job = record.job,
                   .restart = record.restart,
                   .began = job.began > 0 ? job.began : record.time,
                   .time = record.time,
                   .script_ran = script_ran,
                   .action = record.action,
                   .drill = all_are([](const Finding& cause) { return !cause.drill.empty(); }),
                   .not_ready = all_are([](const Finding& cause) { return cause.reason == Reason::not_ready; }),
                   .nodes = job.nodes,
                   .gpus = job.nodes * job.gpus_per_node};
}

bool enter_in_ledger(const Config& config, const Record& record, const JobExtent& job) {
  require_guarded(config.state_dir);
  const FileLock lock(config.state_dir / "ledger.lock", 20s);
  if (!lock.held()) throw std::runtime_error("another writer holds ledger.lock");
  const fs::path file = config.state_dir / "ledger.json";
  OpenPage open = read_json_file<OpenPage>(file).value_or(OpenPage());
  if (!has_room(open, record.time)) {
    if (open.total_ms > open.posted_ms) post_page(config, open);
    open = new_page(record);
  }
  add_time(open, record, job);
  const auto struck = struck_try_in(record, job);
  if (struck) open.page.tries.push_back(*struck);
  // A gate stands for all of a job's nodes, and comes only once a job.
  const bool posts = struck || record.stage == Stage::gate || is_due(open, record.time);
  if (posts) {
    post_page(config, open);
    open.posted_at = record.time;
    open.posted_ms = open.total_ms;
  }
  Json json = open;
  json["format"] = ledger_format;
  replace_file(file, dump(json), false);
  return posts;
}

std::vector<LedgerPage> read_ledger(const fs::path& folder, std::int64_t from, std::vector<std::string>& unreadable) {
  std::vector<LedgerPage> pages;
  for (const auto& [full_at, file] : list_pages(folder)) {
    try {
      if (full_at >= from) pages.push_back(read_stored(file, ledger_format).get<LedgerPage>());
    } catch (const std::exception& cause) {
      unreadable.push_back(file.string() + ": " + printable(cause.what(), 200));
    }
  }
  return pages;
}

void prune_ledger(const fs::path& folder, std::int64_t from) {
  std::error_code ignored;
  for (const auto& [full_at, file] : list_pages(folder)) {
    if (full_at < from) fs::remove(file, ignored);
  }
}

}  // namespace sanity::store
