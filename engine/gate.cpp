#include "engine/gate.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "core/policy/decision.hpp"
#include "core/policy/seeds.hpp"
#include "engine/team/coordinator.hpp"

namespace sanity::engine {
namespace {

// What was timed across a suspension looks slow, and is no reason for root to spend the job's time.
bool is_spoiled(const GateResult& result) {
  return result.suspended && result.account == MessageKind::saw && overall(result.findings) >= Verdict::inconclusive &&
         std::ranges::count(result.findings, Reason::wrong_result, &Finding::reason) == 0;
}

Lines summary_of(const Findings& findings, double seconds, const JobContext& context) {
  Lines lines = report::summarize(findings);
  lines.insert(lines.begin(), fmt::format("sanity-check: {} in {:.1f} s on {}", report::in_words(overall(findings)),
                                          seconds, counted(std::ssize(context.job.nodes), "node")));
  for (const std::string& note : context.plan.notes) lines.push_back("  " + note);
  if (context.config.file.empty())
    lines.emplace_back("  The site has no sanity-check.conf, so failures are only reported.");
  return lines;
}

Measurements run_collectives(Coordinator& coordinator, const JobContext& context) {
  const auto& [config, job, plan, again, ended] = context;
  // The others would wait in vain for a node that cannot take part.
  const Replies ready = coordinator.ask({.task = Task::prepare, .checks = plan.collectives, .settings = plan.settings});
  if (Measurements obstacles = measurements_in(ready); !obstacles.empty()) return obstacles;
  const bool mpi =
      coordinator.has_mpi() && std::ranges::all_of(ready, [](const auto& entry) { return entry.second.has_mpi; });
  if (job.nodes.size() > 1 && !mpi) return teams_over_tcp(coordinator, plan.collectives, plan.settings)({job.nodes});
  const Team all{.size = static_cast<int>(job.nodes.size()), .mpi = mpi, .members = job.nodes};
  return measurements_in(
      coordinator.ask({.task = Task::collect, .checks = plan.collectives, .settings = plan.settings, .teams = {all}}));
}

GateResult measure_and_judge(slurm::Scheduler& slurm, const JobContext& context, const WaitLimit& limit) {
  const auto& [config, job, plan, again, ended] = context;
  double prolog_seconds = 0;
  Measurements measurements;
  GateResult result;
  {
    Coordinator coordinator(slurm, config, job, Stage::gate, limit);
    if (!again) coordinator.use_seed(seed_of_try(job.id, job.restart));
    const auto asleep = [&] { return Clock::now() - limit.now(); };
    const auto before = asleep();
    const Replies survey = coordinator.ask(
        {.task = again ? Task::measure : Task::survey, .checks = plan.node_checks, .settings = plan.settings});
    if (!coordinator.has_started() && !coordinator.is_out_of_time())
      return broken_gate(coordinator.complaint().empty() ? "no node answered" : coordinator.complaint());
    if (const Names skipped = nodes_with(PrologState::skipped, survey); !skipped.empty() && !again)
      return broken_gate("Slurm skipped the Prolog on " + compress_hostlist(skipped));
    if (plan.spares > 0) result.refused = nodes_with(PrologState::refused, survey);
    for (const auto& [node, reply] : survey) prolog_seconds = std::max(prolog_seconds, reply.prolog_seconds);
    measurements = measurements_in(survey);
    if (!plan.collectives.empty() && result.refused.empty())
      std::ranges::move(run_collectives(coordinator, context), std::back_inserter(measurements));
    result.suspended = asleep() - before > 1s;
    if (coordinator.is_out_of_time()) result.account = MessageKind::timed_out;
  }
  result.findings = judge(measurements, config.thresholds);
  if (result.account == MessageKind::timed_out) result.findings.push_back(out_of_time(plan));
  if (plan.spares > 0) result.merits = merits_of(job.nodes, measurements, result.findings);
  result.seconds = std::chrono::duration<double>(limit.awake->now()).count();
  result.summary = summary_of(result.findings, prolog_seconds + result.seconds, context);
  return result;
}

}  // namespace

GateResult run_gate(slurm::Scheduler& slurm, const JobContext& context) {
  try {
    const WaitLimit limit = while_awake(context.plan.timeout);
    const GateResult first = measure_and_judge(slurm, context, limit);
    return is_spoiled(first) ? measure_and_judge(slurm, context, limit) : first;
  } catch (const std::exception& error) {
    return broken_gate(error.what());
  }
}

GateResult broken_gate(const std::string& why) {
  const std::string summary = "the checks could not be started: " + printable(why, 300);
  return {{{.reason = Reason::checker_error, .detail = summary}}, MessageKind::broke, {"sanity-check: " + summary}};
}

Message account_of(const GateResult& result) {
  constexpr std::size_t most = 100;
  Message message{.kind = result.account,
                  .findings = result.findings,
                  .seconds = result.seconds,
                  .refused = result.refused,
                  .merits = result.merits};
  // Root has its own record of the node checks that passed.
  std::erase_if(message.findings, [](const Finding& f) { return f.verdict <= Verdict::pass && !f.node.empty(); });
  std::ranges::stable_sort(message.findings, std::greater<>(), &Finding::verdict);
  message.findings.resize(std::min(message.findings.size(), most));
  return message;
}

}  // namespace sanity::engine
