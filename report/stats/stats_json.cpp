// The report as JSON, and the two forms that are made from that: CSV and the page.
#include <fmt/format.h>

#include "base/dates.hpp"
#include "base/json.hpp"
#include "report/stats/stats.hpp"
#include "report/web/page.hpp"

namespace sanity::report::stats {

SANITY_JSON_FIELDS(HeldHours, node_hours, gpu_hours)
SANITY_JSON_FIELDS(SourcesRead, history, slurm, accounted_jobs, accounted_outages)
SANITY_JSON_FIELDS(ChecksBalance, saved, cost, before_jobs, after_jobs, cost_percent)
SANITY_JSON_FIELDS(FailureCounts, count, nodes, hours_between, per_1000_node_days, drills, would_be_drains, not_ready)
SANITY_JSON_FIELDS(CauseCount, cause, check, failures, nodes, node_hours_out, example)
SANITY_JSON_FIELDS(TimeOut, hardware, not_ready, drills, others, total, availability_percent)
SANITY_JSON_FIELDS(RepairTimes, count, by_remedy, median_hours, mean_hours, p90_hours, longest_hours, open, unknown_end)
SANITY_JSON_FIELDS(MovedJobs, jobs, tries, requeued, with_spare, stopped, drills)
SANITY_JSON_FIELDS(InterruptedJobs, tries, restarted, drills)
SANITY_JSON_FIELDS(HardwareLoss, out_of_service, work, total)
SANITY_JSON_FIELDS(JobTotals, tries, time, effective_percent)
SANITY_JSON_FIELDS(JobSizeClass, least_nodes, most_nodes, tries, run_hours, interruptions, hours_between,
                   expected_hours_between)
SANITY_JSON_FIELDS(FailingNode, node, failures, node_hours_out, last_failure, last_cause, out_now)
SANITY_JSON_FIELDS(TimeSlice, start, end, failures, node_hours_out)
SANITY_JSON_FIELDS(ListedFailure, node, time, cause, check, summary, drill, hours_out, out_now)
SANITY_JSON_FIELDS(StatsReport, since, until, first_record, nodes, gpus, counts_drills, checkpoint_interval_seconds,
                   restart_seconds, sources, checks, failures, causes, out_of_service, repair, moved, interrupted,
                   lost_to_hardware, jobs, job_sizes, worst_nodes, timeline, failure_list, estimates, notes)

namespace {

Json as_json(const StatsReport& report) {
  Json json = report;
  json["unit"] = report.in_gpu_hours ? "gpu_hours" : "node_hours";
  return json;
}

// A spreadsheet runs a cell that begins like a formula, even in quotes.
std::string text_cell(std::string_view text) {
  const std::string clean(trim(printable(text, 2000)));
  std::string cell = clean.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : clean) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + "\"";
}

std::string value_cell(std::string_view key, const Json& value) {
  constexpr auto times =
      std::to_array<std::string_view>({"since", "until", "first_record", "start", "end", "time", "last_failure"});
  if (value.is_string()) return text_cell(value.get<std::string>());
  if (value.is_number_float())
    return std::isnan(value.get<double>()) ? "" : fmt::format("{:.10g}", value.get<double>());
  if (value.is_number() && std::ranges::count(times, key) > 0)
    return format_date(value.get<std::int64_t>(), "%Y-%m-%d %H:%M:%S");
  return value.is_null() ? "" : value.dump();
}

// What tells the rows of a list apart.
std::string item_of(const Json& row) {
  const auto text = [&](const char* key) { return row.at(key).get<std::string>(); };
  const auto date = [&](const char* key) { return format_date(row.at(key).get<std::int64_t>(), "%Y-%m-%d %H:%M:%S"); };
  if (row.contains("time")) return text("node") + " " + date("time");
  if (row.contains("node")) return text("node");
  if (row.contains("check")) return text("check") + " " + text("cause");
  if (row.contains("start")) return date("start");
  if (row.contains("most_nodes")) return "up to " + counted(row.at("most_nodes").get<std::int64_t>(), "node");
  return "";
}

// NOLINTNEXTLINE(misc-no-recursion): the report is three levels deep
void add_csv_rows(std::string& csv, const StatsReport& report, const std::string& path, const std::string& item,
                  const Json& value) {
  if (value.is_array()) {
    for (const Json& row : value) add_csv_rows(csv, report, path, item_of(row), row);
  } else if (value.is_object()) {
    for (const auto& part : value.items())
      add_csv_rows(csv, report, path.empty() ? part.key() : path + "." + part.key(), item, part.value());
  } else {
    const std::string assumption = report.assumption_of(path);
    csv += fmt::format("{},{},{},{},{}\r\n", path, item.empty() ? "" : text_cell(item),
                       value_cell(path.substr(path.rfind('.') + 1), value), !assumption.empty(),
                       assumption.empty() ? "" : text_cell(assumption));
  }
}

}  // namespace

std::string stats_json(const StatsReport& report) {
  return dump_report(as_json(report));
}

std::string stats_csv(const StatsReport& report) {
  Json json = as_json(report);
  json.erase("estimates");
  std::string csv = "figure,item,value,estimated,assumption\r\n";
  // The long lists come last, so that the totals are on the first screen.
  for (const bool lists : {false, true}) {
    for (const auto& part : json.items()) {
      if (part.value().is_array() == lists) add_csv_rows(csv, report, part.key(), "", part.value());
    }
  }
  return csv;
}

std::string stats_page(const StatsReport& report) {
  return web::assemble({.title = "sanity-check: reliability and lost time",
                        .body = web::asset("certificate.html"),
                        .assets = {"certificate.css", "stats.css", "certificate_parts.js", "stats_words.js",
                                   "stats_timeline.js", "stats.js"},
                        .json = dump(as_json(report))});
}

}  // namespace sanity::report::stats
