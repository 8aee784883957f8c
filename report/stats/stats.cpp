#include "report/stats/stats.hpp"

#include <set>

#include <fmt/format.h>

#include "base/dates.hpp"
#include "report/stats/figures.hpp"

namespace sanity::report::stats {
namespace {

// Of the nodes that have any; NaN if Slurm did not say.
double usual_gpus(const StatsSources& sources) {
  double gpus = 0;
  double nodes = 0;
  for (const auto& [node, count] : sources.gpus) {
    gpus += count;
    nodes += count > 0 ? 1 : 0;
  }
  if (sources.gpus.empty()) return NAN;
  return nodes > 0 ? gpus / nodes : 0;
}

std::vector<TracedNode> trace_nodes(const StatsSources& sources, std::int64_t now) {
  const slurm::NodeEvents none;
  const slurm::NodeEvents& events = sources.accounting.events ? *sources.accounting.events : none;
  std::set<std::string> names;
  for (const auto& [node, incidents] : sources.history.incidents) names.insert(node);
  for (const auto& [node, own] : events) names.insert(node);
  for (const auto& [node, state] : sources.states.value_or(NodeStates())) names.insert(node);

  const double usual = usual_gpus(sources);
  const store::NodeIncidents no_incidents;
  std::vector<TracedNode> nodes;
  for (const std::string& name : names) {
    SlurmsView view{.answered = sources.states.has_value()};
    if (events.contains(name)) view.events = events.at(name);
    if (sources.states && sources.states->contains(name)) view.state = sources.states->at(name);
    const auto filed = sources.history.incidents.find(name);
    nodes.push_back({printable(name, 253), sources.gpus.contains(name) ? sources.gpus.at(name) : usual,
                     trace_node(filed != sources.history.incidents.end() ? filed->second : no_incidents, view, now)});
  }
  return nodes;
}

DrilledJobs drilled_jobs(const std::vector<TracedNode>& nodes) {
  DrilledJobs drilled;
  for (const TracedNode& node : nodes) {
    for (const NodeFault& fault : node.life.faults) {
      if (fault.drill && !fault.only_observed) drilled.insert(fault.jobs.begin(), fault.jobs.end());
    }
  }
  return drilled;
}

std::int64_t first_job_start(const StatsSources& sources, std::int64_t otherwise) {
  const auto& tries = sources.accounting.tries;
  return tries && !tries->empty() ? std::ranges::min_element(*tries, {}, &slurm::AccountedTry::start)->start
                                  : otherwise;
}

// A rate must not count the time before the cluster, or its history, began.
std::int64_t first_record_in(const StatsSources& sources, const std::vector<TracedNode>& nodes,
                             const StatsRequest& request) {
  std::int64_t first = first_job_start(sources, request.until);
  if (sources.history.checks.first > 0) first = std::min(first, sources.history.checks.first);
  for (const TracedNode& node : nodes) {
    for (const NodeFault& fault : node.life.faults) first = std::min(first, fault.time);
    for (const NodeOutage& outage : node.life.outages) first = std::min(first, outage.start);
  }
  return std::clamp(first, request.since, request.until);
}

// Returns whether any job was given GPUs.
bool assume_whole_nodes(StatsSources& sources) {
  const double usual = usual_gpus(sources);
  if (!sources.accounting.tries || sources.accounting.counts_gpus || !(usual > 0)) return false;
  for (slurm::AccountedTry& row : *sources.accounting.tries)
    row.gpus = static_cast<std::int32_t>(std::lround(usual * row.nodes));
  return true;
}

void add_notes(StatsReport& report, const StatsSources& sources) {
  Lines& notes = report.notes;
  for (const Lines* more : {&sources.notes, &sources.history.notes, &sources.accounting.notes})
    notes.insert(notes.end(), more->begin(), more->end());
  if (!report.sources.accounted_jobs) {
    notes.emplace_back(
        "Without the jobs from accounting, effective training time and the time between failures by job size cannot "
        "be known, and only the jobs that the checks saw are counted.");
  }
  if (!report.sources.accounted_outages) {
    notes.emplace_back(
        "Without the events from accounting, crashes and others' drains count as time out of service only while "
        "they last.");
  }
  const std::int64_t ledger_from = sources.history.checks.first;
  if (sources.history.readable && std::isnan(report.checks.cost.node_hours)) {
    notes.emplace_back("No node has recorded what its checks cost, so effective training time leaves that out.");
  } else if (ledger_from > report.first_record + store::seconds_per_day) {
    notes.push_back("What the checks cost is on file only from " + format_date(ledger_from, "%Y-%m-%d") + ".");
  }
  for (std::string& note : notes) note = printable(note, 600);
}

}  // namespace

std::string StatsReport::assumption_of(std::string_view path) const {
  Lines found;
  for (const auto& [key, assumption] : estimates) {
    if (path == key || (path.starts_with(key) && path[key.size()] == '.')) found.push_back(assumption);
  }
  return join(found, " ");
}

std::string length_in_words(double seconds) {
  const auto in = [&](double unit, std::string_view name) {
    const double count = seconds / unit;
    return count < 99.5 ? fmt::format("{:.2g} {}", count, name) : fmt::format("{:.0f} {}", count, name);
  };
  if (seconds < 60) return fmt::format("{:.0f} s", seconds);
  if (seconds < 3600) return in(60, "min");
  return seconds < 2 * store::seconds_per_day ? in(3600, "h") : in(store::seconds_per_day, "days");
}

StatsReport make_stats(StatsSources sources, const StatsRequest& request) {
  const bool gpus_assumed = assume_whole_nodes(sources);
  std::vector<TracedNode> nodes = trace_nodes(sources, request.until);
  const slurm::Accounting& accounting = sources.accounting;
  StatsReport report{.since = request.since,
                     .until = request.until,
                     .first_record = first_record_in(sources, nodes, request),
                     .nodes = sources.states ? std::ssize(*sources.states) : std::ssize(nodes),
                     .counts_drills = request.counts_drills,
                     .checkpoint_interval_seconds = request.checkpoint_interval.count(),
                     .restart_seconds = request.restart_time.count(),
                     .sources = {sources.history.readable, sources.states.has_value(), accounting.tries.has_value(),
                                 accounting.events.has_value()}};
  for (const auto& [node, count] : sources.gpus) report.gpus = report.gpus.value_or(0) + count;

  const std::vector<slurm::AccountedTry> none;
  const auto setbacks =
      find_setbacks(sources.history.checks.tries, accounting.tries ? *accounting.tries : none, drilled_jobs(nodes));
  add_node_figures(report, std::move(nodes), request);
  add_job_figures(report, sources, setbacks, request);
  if (gpus_assumed) {
    for (const char* path : {"jobs.time.gpu_hours", "jobs.effective_percent", "checks.cost_percent", "checks.saved",
                             "lost_to_hardware.work", "lost_to_hardware.total"}) {
      std::string& assumption = report.estimates[path];
      assumption += assumption.empty() ? "" : " ";
      assumption += "Each job had all of its nodes' GPUs, since AccountingStorageTRES lacks gres/gpu.";
    }
  }
  add_notes(report, sources);
  return report;
}

}  // namespace sanity::report::stats
