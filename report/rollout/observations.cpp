#include "report/rollout/observations.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <mutex>
#include <random>

#include <fmt/format.h>

#include "base/parallel.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/policy/decision.hpp"
#include "store/job_records.hpp"

namespace sanity::report {
namespace {

// A gate's figures are its owner's word.
bool is_plausible(double figure) {
  return figure > 1e-6 && figure < 1e9;
}

FigureSeries figure_series_of(const Measurement& measurement, const Thresholds& thresholds) {
  const SpeedLimits own = speed_limits(measurement, thresholds.of(measurement.node));
  const SpeedLimits site = speed_limits(measurement, thresholds);
  return {.check = measurement.check,
          .model = measurement.device.model,
          .workload = measurement.workload,
          .limits = measurement.limits,
          .kind = measurement.device.kind,
          .floor = measurement.limits.empty() ? own.floor : 0,
          .tolerance = own.tolerance,
          .leeway = own.leeway,
          .drains = own.drains,
          .default_tolerance = speed_limits(measurement, {}).tolerance,
          .own_floor = own.floor != site.floor,
          .own_tolerance = own.tolerance != site.tolerance};
}

void observe_figures(Observations& seen, const Measurements& measurements, const Thresholds& thresholds) {
  for (const Measurement& measurement : measurements) {
    if (look_up_check(measurement.check) == nullptr || is_view(measurement)) continue;
    if (is_gpu(measurement.device.kind) && !measurement.device.model.empty())
      seen.gpu_models.insert(measurement.device.model);
    const auto figure = figure_of(measurement);
    if (!figure || !is_plausible(*figure) || measurement.shared || measurement.figures.contains(reused_figure))
      continue;
    DeviceFigures& device =
        seen.figures[figure_series_of(measurement, thresholds)][{measurement.node, measurement.device.label}];
    device.runs.push_back(*figure);
    device.drill = device.drill || !measurement.drill.empty();
  }
}

std::string size_class(std::size_t nodes) {
  if (nodes <= 2) return counted(nodes, "node");
  return fmt::format("{} to {} nodes", std::bit_ceil(nodes) / 2 + 1, std::bit_ceil(nodes));
}

void observe_collectives(Observations& seen, const Record& gate, std::size_t nodes, const Thresholds& thresholds) {
  for (const Finding& finding : gate.findings) {
    const Check* check = look_up_check(finding.check);
    if (check == nullptr || check->kind != CheckKind::communication || !is_joint(finding.check)) continue;
    if (!finding.node.empty() || !is_plausible(finding.value.value_or(0))) continue;
    const std::string over =
        finding.transport == Transport::none ? "" : fmt::format(" over {}", name_of(finding.transport));
    const double tolerance = thresholds.network_tolerance_percent / 100;
    const FigureSeries series{.check = finding.check,
                              .workload = size_class(nodes) + over,
                              .tolerance = tolerance,
                              .default_tolerance = std::max(tolerance, Thresholds().network_tolerance_percent / 100)};
    seen.figures[series]
                [{fmt::format("job {}", gate.job), gate.restart > 0 ? fmt::format("restart {}", gate.restart) : ""}] = {
        {finding.value.value_or(0)}, !finding.drill.empty()};
  }
}

bool has_settled(const Record* confirmation, const std::string& check) {
  if (confirmation == nullptr) return false;
  Findings roots = confirmation->findings;
  std::erase_if(roots, [&](const Finding& finding) { return finding.check != check || finding.by_user; });
  return !roots.empty() && overall(roots) != Verdict::inconclusive;
}

// A gate only repeats what the prologs found of the node checks.
void observe_runs(Observations& seen, const Record& record, const Names& nodes, const Record* confirmation) {
  std::map<std::string, const Finding*> worst;
  std::map<std::string, const Finding*> unsettled;
  for (const Finding& finding : record.findings) {
    const bool known = look_up_check(finding.check) != nullptr;
    if (finding.verdict == Verdict::skipped || !known) continue;
    const Finding*& kept = worst[finding.check];
    if (kept == nullptr || finding.verdict > kept->verdict) kept = &finding;
    if (finding.verdict == Verdict::inconclusive) unsettled.emplace(finding.check, &finding);
  }
  for (const auto& [check, finding] : worst) {
    CheckRuns& runs = seen.checks[check];
    if (confirmation != nullptr && is_failure(finding->verdict) && finding->drill.empty() &&
        overall(confirmation->findings) <= Verdict::warn) {
      ++runs.false_alarms;
      runs.alarmed_users.insert(record.user);
    }
    if (record.stage == Stage::gate && !is_joint(check)) continue;
    ++runs.runs;
    runs.nodes.insert(nodes.begin(), nodes.end());
    if (!unsettled.contains(check)) continue;
    ++runs.inconclusive;
    runs.settled_by_root += has_settled(confirmation, check) ? 1 : 0;
    if (const std::string& node = unsettled.at(check)->node; !node.empty()) runs.inconclusive_on.insert(node);
    ++runs.why_inconclusive[printable(unsettled.at(check)->summary(), 160)];
  }
}

// A gate that could not start has no finding of any check.
void observe_gate(Observations& seen, const Record& gate, const Record* confirmation) {
  CheckRuns& gates = seen.checks[""];
  ++gates.runs;
  if (confirmation == nullptr) return;
  const auto broke = std::ranges::find_if(confirmation->findings, [](const Finding& finding) {
    return finding.check.empty() && finding.verdict == Verdict::inconclusive;
  });
  if (broke == confirmation->findings.end() && (!gate.findings.empty() || is_failure(overall(confirmation->findings))))
    return;
  ++gates.inconclusive;
  gates.settled_by_root += overall(confirmation->findings) == Verdict::inconclusive ? 0 : 1;
  ++gates.why_inconclusive[broke == confirmation->findings.end() ? "the job's own step did not finish, so root ran them"
                                                                 : printable(broke->summary(), 160)];
}

// Returns whether any checks ran before the script.
bool observe_try(Observations& seen, const std::vector<const Record*>& records, const Thresholds& thresholds) {
  Names nodes;
  double slowest_prolog = 0;
  const Record* gate = nullptr;
  const Record* confirmation = nullptr;
  for (const Record* record : records) {
    observe_figures(seen, record->measurements, thresholds);
    if (record->stage == Stage::gate) gate = record;
    if (record->stage == Stage::confirm) confirmation = record;
    if (record->stage != Stage::prolog) continue;
    nodes.push_back(record->node);
    slowest_prolog = std::max(slowest_prolog, record->seconds);
    observe_runs(seen, *record, {record->node}, nullptr);
  }
  if (nodes.empty() && gate == nullptr) return false;
  const std::size_t size = std::max<std::size_t>(nodes.size(), 1);
  double seconds = slowest_prolog + (confirmation != nullptr ? confirmation->seconds : 0);
  if (gate != nullptr) {
    seconds += gate->seconds;
    observe_gate(seen, *gate, confirmation);
    observe_runs(seen, *gate, nodes, confirmation);
    observe_collectives(seen, *gate, size, thresholds);
  }
  seen.seconds_added.push_back(seconds);
  seen.node_seconds_added += seconds * static_cast<double>(size);
  return true;
}

void observe_histories(Observations& seen, const Fleet& fleet, const Thresholds& thresholds, std::int64_t since) {
  for (const auto& [node, files] : fleet.files) {
    for (const store::DeviceProfile& device : files.profile.devices) {
      const DeviceKind kind = device.label == "cpu" ? DeviceKind::cpu : DeviceKind::cuda;
      if (device.replaced || device.fact("model").empty()) continue;
      if (is_gpu(kind)) seen.gpu_models.insert(device.fact("model"));
      for (const store::Speed& speed : device.speeds) {
        if (speed.time < since || !is_plausible(speed.value) || look_up_check(speed.series.check) == nullptr) continue;
        const Measurement like{.check = speed.series.check,
                               .node = node,
                               .device = {kind, device.label, device.fact("model")},
                               .workload = speed.series.workload,
                               .limits = speed.series.limits};
        seen.figures[figure_series_of(like, thresholds)].try_emplace({node, device.label},
                                                                     DeviceFigures{{speed.value}});
      }
    }
  }
}

// Release 0.1.0 said only in words what it would have done, so today's policy decides again.
Record with_would_be_drains(Record record, const Plan& plan) {
  if (!says_nothing_of_actions(record)) return record;
  std::set<std::string> nodes = {record.node};
  for (const Finding& finding : record.findings) {
    if (!finding.node.empty()) nodes.insert(finding.node);
  }
  const Decision decision = decide(record.findings, plan, {.node_count = nodes.size()});
  record.would_drain = decision.would_drain;
  const bool before_script = record.stage == Stage::prolog || record.stage == Stage::confirm;
  if (before_script && !record.would_drain.empty()) record.would_do = decision.would_do;
  return record;
}

}  // namespace

bool says_nothing_of_actions(const Record& record) {
  return record.action == JobAction::ran && record.would_do == JobAction::ran && record.would_drain.empty() &&
         record.drained.empty() && record.spared.empty();
}

void observe_job(Observations& seen, const std::vector<Record>& records, const Thresholds& thresholds) {
  std::map<int, std::vector<const Record*>> tries;
  for (const Record& record : records) tries[record.restart].push_back(&record);
  bool checked = false;
  for (const auto& [restart, of_try] : tries) checked |= observe_try(seen, of_try, thresholds);
  seen.jobs += checked ? 1 : 0;
  seen.jobs_read = seen.jobs;
}

void observe_failure(Observations& seen, Record record) {
  record.measurements = {};
  std::erase_if(record.findings, [](const Finding& finding) { return finding.verdict < Verdict::inconclusive; });
  seen.failures.push_back(std::move(record));
}

Observations read_observations(const Config& config, const Fleet& fleet, std::int64_t since, std::size_t most_records) {
  Observations seen;
  if (config.shared_dir.empty()) return seen;
  const store::JobRecords stored(config.shared_dir);
  std::vector<std::uint32_t> jobs = stored.jobs_since(since);
  // The same lot each time, so that two runs agree.
  std::ranges::shuffle(jobs, std::mt19937(jobs.size()));

  const Plan plan = make_plan(config, {}, "", 0);
  std::mutex turn;
  std::set<std::uint32_t> drawn;
  std::map<std::uint32_t, std::string> troubles;
  std::size_t next = 0;
  // In rounds, so that the lot does not depend on which thread is quicker.
  for (std::atomic<std::size_t> records = 0; next < jobs.size() && records < most_records;) {
    const std::size_t round = std::min<std::size_t>(32, jobs.size() - next);
    read_in_parallel(round, [&](std::size_t index) {
      store::StoredJob job = stored.read_job(jobs[next + index]);
      records += job.records.size();
      std::erase_if(job.records, [&](const Record& record) { return record.time < since; });
      const std::scoped_lock lock(turn);
      drawn.insert(jobs[next + index]);
      observe_job(seen, job.records, config.thresholds);
      for (Record& record : job.records) {
        if (store::has_failure(record)) observe_failure(seen, with_would_be_drains(std::move(record), plan));
      }
      if (!job.notes.empty()) troubles.emplace(jobs[next + index], job.notes.front());
    });
    next += round;
  }

  std::vector<std::uint32_t> failed = stored.failed_jobs_since(since);
  std::erase_if(failed, [&](std::uint32_t job) { return drawn.contains(job); });
  read_in_parallel(failed.size(), [&](std::size_t index) {
    for (Record& record : stored.read_failures(failed[index])) {
      if (record.time < since) continue;
      const std::scoped_lock lock(turn);
      observe_figures(seen, record.measurements, config.thresholds);
      observe_failure(seen, with_would_be_drains(std::move(record), plan));
    }
  });
  if (next < jobs.size())
    seen.jobs = std::llround(static_cast<double>(seen.jobs_read) * static_cast<double>(jobs.size()) /
                             static_cast<double>(next));
  observe_histories(seen, fleet, config.thresholds, since);
  if (!troubles.empty()) {
    const auto& [job, trouble] = *troubles.rbegin();
    seen.notes.push_back(
        fmt::format("Records of {} are left out, as of job {}: {}", counted(troubles.size(), "job"), job, trouble));
  }
  return seen;
}

}  // namespace sanity::report
