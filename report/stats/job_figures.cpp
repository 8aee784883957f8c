// What jobs lost to hardware and to the checks, and what the checks saved them.
#include <set>

#include <fmt/format.h>

#include "report/stats/figures.hpp"

namespace sanity::report::stats {
namespace {

// 0 for one node, 1 for 2 to 4, 2 for 5 to 16, and so on.
int size_class_of(std::int64_t nodes) {
  int index = 0;
  for (std::int64_t most = 1; most < nodes; most *= 4) ++index;
  return index;
}

// What a try loses when it fails at a random moment, if it has been running for so long.
HeldHours lost_by(const Setback& setback, std::optional<std::int64_t> run_seconds, const StatsRequest& request) {
  const std::int64_t usual = request.checkpoint_interval.count() / 2 + request.restart_time.count();
  return held_for(static_cast<double>(std::clamp<std::int64_t>(run_seconds.value_or(usual), 0, usual)),
                  static_cast<double>(setback.nodes), static_cast<double>(setback.gpus));
}

// Returns the interruptions, by the class of their job's size.
std::map<int, int> count_setbacks(StatsReport& report, const std::vector<Setback>& setbacks,
                                  const StatsRequest& request) {
  std::map<int, int> interruptions;
  std::set<std::uint32_t> moved;
  for (const Setback& setback : setbacks) {
    if (!request.covers(setback.time) || (setback.script_ran && setback.not_ready)) continue;
    if (setback.drill && !request.counts_drills) {
      ++(setback.script_ran ? report.interrupted.drills : report.moved.drills);
    } else if (setback.script_ran) {
      ++report.interrupted.tries;
      report.interrupted.restarted += setback.restarted ? 1 : 0;
      report.lost_to_hardware.work += lost_by(setback, setback.time - setback.began, request);
      ++interruptions[size_class_of(setback.nodes)];
    } else if (setback.action == JobAction::stopped) {
      ++report.moved.stopped;
    } else {
      ++(setback.action == JobAction::ran ? report.moved.with_spare : report.moved.requeued);
      moved.insert(setback.job);
      // On a node that is not ready, a job would have failed at once.
      if (!setback.not_ready) report.checks.saved += lost_by(setback, setback.ran_afterwards, request);
    }
  }
  report.moved.jobs = static_cast<int>(moved.size());
  report.moved.tries = report.moved.requeued + report.moved.with_spare;
  return interruptions;
}

void count_tries(StatsReport& report, const std::vector<slurm::AccountedTry>& tries,
                 const std::map<int, int>& interruptions, const StatsRequest& request) {
  JobTotals& totals = report.jobs.emplace();
  std::map<int, JobSizeClass> classes;
  std::map<int, double> node_hours;
  for (const slurm::AccountedTry& row : tries) {
    const std::int64_t end = row.end > 0 ? row.end : request.until;
    if (end < request.since) continue;
    // A suspension is spread over the whole try.
    const double seconds = static_cast<double>(request.overlap(row.start, end)) *
                           std::min(1.0, static_cast<double>(row.seconds) /
                                             static_cast<double>(std::max<std::int64_t>(1, end - row.start)));
    const HeldHours held = held_for(seconds, row.nodes, row.gpus);
    const int size = size_class_of(row.nodes);
    const int ends = row.how == slurm::TryEnd::resized ? 0 : 1;
    totals.tries += ends;
    totals.time += held;
    classes[size].tries += ends;
    classes[size].run_hours += seconds / 3600;
    node_hours[size] += held.node_hours;
  }
  for (const auto& [size, count] : interruptions) classes[size].interruptions = count;
  const double node_hours_between = ratio_of(totals.time.node_hours, report.interrupted.tries);
  for (auto& [size, row] : classes) {
    row.most_nodes = std::int64_t{1} << (2 * size);
    row.least_nodes = row.most_nodes / 4 + 1;
    row.hours_between = ratio_of(row.run_hours, row.interruptions);
    row.expected_hours_between = node_hours_between * ratio_of(row.run_hours, node_hours[size]);
    report.job_sizes.push_back(row);
  }
}

bool incidents_tell_of_a_job(const OwnHistory& history, const StatsRequest& request) {
  return std::ranges::any_of(history.incidents, [&](const auto& of_node) {
    return std::ranges::any_of(of_node.second, [&](const store::NodeIncident& incident) {
      return incident.job != 0 && request.covers(incident.time);
    });
  });
}

void add_job_assumptions(StatsReport& report, const StatsRequest& request) {
  const std::string loss = fmt::format(
      "A job that fails loses half of its checkpoint interval ({}) and the time to start again ({}), or its whole run "
      "if that is shorter.",
      length_in_words(static_cast<double>(request.checkpoint_interval.count())),
      length_in_words(static_cast<double>(request.restart_time.count())));
  report.estimates["checks.saved"] = "Each job that was moved would otherwise have failed once. " + loss;
  report.estimates["lost_to_hardware.work"] = loss;
  const std::string of_outages = report.assumption_of("lost_to_hardware.out_of_service");
  report.estimates["lost_to_hardware.total"] = of_outages.empty() ? loss : loss + " " + of_outages;
  if (!report.jobs) return;
  report.estimates["jobs.effective_percent"] = "All other time in jobs is taken to be useful. " + loss;
  report.estimates["job_sizes.expected_hours_between"] = "All nodes fail at the same rate, each by itself.";
}

}  // namespace

void add_job_figures(StatsReport& report, const StatsSources& sources, const std::vector<Setback>& setbacks,
                     const StatsRequest& request) {
  const auto interruptions = count_setbacks(report, setbacks, request);
  if (sources.accounting.tries) count_tries(report, *sources.accounting.tries, interruptions, request);

  const CheckTime& time = sources.history.checks;
  const bool any_job = report.jobs ? report.jobs->tries > 0 : incidents_tell_of_a_job(sources.history, request);
  const bool cost_known = time.first > 0 || (sources.history.readable && !any_job);
  ChecksBalance& checks = report.checks;
  checks.before_jobs = cost_known ? time.before : unknown_hours;
  checks.after_jobs = cost_known ? time.postmortems + time.epilogs : unknown_hours;
  checks.cost = checks.before_jobs + checks.after_jobs;
  if (time.apportioned_hours > 0.05 * checks.cost.node_hours) {
    for (const char* path : {"checks.cost", "checks.before_jobs", "checks.after_jobs", "checks.cost_percent"})
      report.estimates[path] = "The checks of the day on which the period begins were spread evenly over it.";
  }
  HardwareLoss& lost = report.lost_to_hardware;
  if (!cost_known && !report.jobs) checks.saved = lost.work = unknown_hours;
  lost.out_of_service = report.out_of_service.hardware;
  lost.total = lost.out_of_service + lost.work;

  const HeldHours used = time.before + (report.jobs ? report.jobs->time : HeldHours());
  report.in_gpu_hours = used.node_hours > 0 ? used.gpu_hours > 0 : report.gpus != 0;
  if (report.jobs) {
    // Slurm counts an epilog in no job's time, though the node is not yet free.
    const double held = report.in_unit(report.jobs->time + time.epilogs);
    const double wasted = report.in_unit(time.before + time.postmortems + time.epilogs + lost.work);
    checks.cost_percent = std::min(100 * ratio_of(report.in_unit(checks.cost), held), 100.0);
    report.jobs->effective_percent = std::max(100 - 100 * ratio_of(wasted, held), 0.0);
  }
  add_job_assumptions(report, request);
}

}  // namespace sanity::report::stats
