#include "engine/gate.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/policy/decision.hpp"
#include "engine/team/coordinator.hpp"

namespace sanity::engine {
namespace {

Lines summary_of(const Findings& findings, double seconds, const JobContext& context) {
  Lines lines = report::summarize(findings);
  lines.insert(lines.begin(), fmt::format("sanity-check: {} in {:.1f} s on {}", report::in_words(overall(findings)),
                                          seconds, counted(std::ssize(context.job.nodes), "node")));
  for (const std::string& note : context.plan.notes) lines.push_back("  " + note);
  if (context.config.file.empty())
    lines.emplace_back("  The site has no sanity-check.conf, so the checks only observe.");
  return lines;
}

Measurements run_collectives(Coordinator& coordinator, const JobContext& context) {
  const auto& [config, job, plan, again] = context;
  // The others would wait in vain for a node that cannot take part.
  Measurements obstacles =
      measurements_in(coordinator.ask({.task = Task::prepare, .checks = plan.collectives, .settings = plan.settings}));
  if (!obstacles.empty()) return obstacles;
  if (job.nodes.size() > 1 && !coordinator.has_mpi())
    return teams_over_tcp(coordinator, plan.collectives, plan.settings)({job.nodes});
  const Team all{.size = static_cast<int>(job.nodes.size()), .mpi = coordinator.has_mpi(), .members = job.nodes};
  return measurements_in(
      coordinator.ask({.task = Task::collect, .checks = plan.collectives, .settings = plan.settings, .teams = {all}}));
}

GateResult measure_and_judge(slurm::Scheduler& slurm, const JobContext& context) {
  const auto& [config, job, plan, again] = context;
  const auto start = Clock::now();
  double prolog_seconds = 0;
  Measurements measurements;
  GateResult result;
  {
    Coordinator coordinator(slurm, config, job, Stage::gate, {.deadline = start + plan.timeout});
    const Replies survey = coordinator.ask(
        {.task = again ? Task::measure : Task::survey, .checks = plan.node_checks, .settings = plan.settings});
    if (!coordinator.has_started() && !coordinator.is_out_of_time())
      return broken_gate(coordinator.complaint().empty() ? "no node answered" : coordinator.complaint());
    for (const auto& [node, reply] : survey) prolog_seconds = std::max(prolog_seconds, reply.prolog_seconds);
    measurements = measurements_in(survey);
    if (!plan.collectives.empty())
      std::ranges::move(run_collectives(coordinator, context), std::back_inserter(measurements));
    if (coordinator.is_out_of_time()) result.account = MessageKind::timed_out;
  }
  result.findings = judge(measurements, config.thresholds);
  if (result.account == MessageKind::timed_out) result.findings.push_back(out_of_time(plan));
  result.summary = summary_of(result.findings, prolog_seconds + seconds_since(start), context);
  return result;
}

}  // namespace

GateResult run_gate(slurm::Scheduler& slurm, const JobContext& context) {
  try {
    return measure_and_judge(slurm, context);
  } catch (const std::exception& error) {
    return broken_gate(error.what());
  }
}

GateResult broken_gate(const std::string& why) {
  const std::string summary = "the checks could not be started: " + printable(why, 300);
  return {{{.reason = Reason::checker_error, .detail = summary}}, MessageKind::broke, {"sanity-check: " + summary}};
}

}  // namespace sanity::engine
