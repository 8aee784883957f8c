#include "engine/verdict.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/policy/suspects.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "report/summary.hpp"

namespace sanity::engine {
namespace {

// What ended the job may leave its node in service, as a link that went down once does. The job still avoids it.
Record with_causes_as_failures(Record record) {
  std::erase_if(record.findings, [](const Finding& finding) { return !is_hardware_cause(finding); });
  for (Finding& finding : record.findings) {
    if (is_failure(finding.verdict)) continue;
    finding.verdict = Verdict::fault;
    finding.place.insert(0, finding.node + " ");
    finding.suspects = {std::exchange(finding.node, "")};
  }
  return record;
}

// The job's own memory said so, which earns it no place at the head of the queue. It may as well avoid nodes that
// could not be cleared.
Record with_stall_as_failure(Record record, const Stall& stall) {
  record.findings = {{.verdict = Verdict::fault,
                      .detail = stall.evidence,
                      .suspects = record.verdict.cause == JobCause::program ? Names() : stall.nodes,
                      .by_user = true}};
  return record;
}

// Those that are silent still, and that Slurm has yet to give up. Each keeps the reason that it has.
std::vector<Drain> still_dead(slurm::Scheduler& slurm, const Names& silent) {
  const Names still = slurm.unreachable(silent);
  std::vector<Drain> dead;
  for (const auto& [node, state] : still.empty() ? NodeStates() : slurm.node_states(compress_hostlist(still))) {
    if (!state.down) dead.push_back({node, state.reason});
  }
  return dead;
}

// Nothing, with a note on why, if the job is not to be requeued.
std::optional<Decision> decide_on_restart(slurm::Scheduler& slurm, const JobContext& context, Record& record,
                                          const FailureEvidence& evidence) {
  const Job& job = context.job;
  const HangKind stall = evidence.stall.kind;
  const bool only_stalled = stall != HangKind::none && !is_hardware(record.verdict.cause);
  const bool can_end = job.is_running() || job.has_failed() || job.has_lost_a_node();
  if ((!is_hardware(record.verdict.cause) && !only_stalled) || !context.plan.restarts_after_fault() || !can_end)
    return {};
  if (record.verdict.cause == JobCause::program && std::ranges::count(job.restart_log.stalls, stall) > 0) {
    record.notes.emplace_back("The job is not restarted, since its program has now had this fault twice.");
    return {};
  }
  if (!record.spared.empty()) {
    record.notes.emplace_back("The job is not restarted, since it would only come back to the same nodes.");
    return {};
  }
  Decision decision = decide_restart(
      slurm, context.plan,
      only_stalled ? with_stall_as_failure(record, evidence.stall) : with_causes_as_failures(record), job);
  if (decision.only_observed) {
    record.would_do = decision.would_do;
    record.notes.emplace_back("The site only reports failures here, so the job is not restarted.");
    return {};
  }
  record.notes.insert(record.notes.end(), decision.notes.begin(), decision.notes.end());
  if (decision.action != JobAction::requeued) return {};
  decision.dead = still_dead(slurm, evidence.silent);
  const auto shared = decision.dead.empty() ? std::set<std::string>() : slurm.nodes_of_other_jobs(job);
  for (const Drain& dead : decision.dead) {
    if (!shared.contains(dead.node) && !dead.reason.empty()) continue;
    record.notes.push_back(fmt::format("The job is not restarted, since {} would have to be marked down, and it {}.",
                                       dead.node,
                                       dead.reason.empty() ? "could not even be drained" : "has other jobs"));
    return {};
  }
  record.reason = decision.reason;
  record.verdict.advice = "The job is requeued. Its script starts again from the top, and should load a checkpoint.";
  if (std::ranges::count(record.findings, Reason::wrong_result, &Finding::reason) > 0 || stall == HangKind::mismatch)
    record.verdict.advice += " Results of this try may be wrong, and so may its checkpoints.";
  return decision;
}

Lines lines_for_owner(const std::string& first, const Record& record, const std::string& last) {
  Lines lines = {"sanity-check: " + first};
  std::ranges::move(report::how_to_reproduce(record.findings), std::back_inserter(lines));
  for (const std::string& note : record.notes) lines.push_back("  " + note);
  lines.push_back(fmt::format("  {} More: sanity-check report {}", last, record.job));
  for (std::string& line : lines) line = printable(line, 500);
  return lines;
}

void write_verdict(slurm::Scheduler& slurm, const Record& record, HangKind stall) {
  Job job = slurm.job(record.job);
  RestartLog& log = job.restart_log;
  if (log.verdict.cause != JobCause::none && log.verdict_restart > record.restart) return;
  const bool told = log.verdict_restart == record.restart && log.verdict.cause >= record.verdict.cause;
  if (told) return;
  log.verdict = record.verdict;
  log.verdict_restart = record.restart;
  if (stall != HangKind::none && record.verdict.cause == JobCause::program &&
      std::ranges::count(log.stalls, stall) == 0)
    log.stalls.push_back(stall);
  const bool requeued = job.restart > record.restart;
  // Once the next try has begun, the output is that one's.
  if (job.batch && !(requeued && job.is_running()) && job.restart <= record.restart + 1)
    or_log([&] { slurm.tell_owner(job, lines_for_owner(log.verdict.headline(), record, log.verdict.advice)); });
  job.is_running() || requeued ? slurm.write_restart_log(job) : slurm.write_restart_log_to_accounting(job);
}

Record announce(slurm::Scheduler& slurm, const JobContext& context, Record record, HangKind stall,
                const std::optional<Decision>& restart, const FollowRestart& follow) {
  syslog(LOG_NOTICE, "job %u: %s", record.job, record.verdict.headline().c_str());
  save(context.config, record);
  // Before the requeue, which closes this try's entry in the accounting.
  or_log([&] { write_verdict(slurm, record, stall); });
  or_log([&] {
    if (!restart) return;
    if (const auto next = restart_after_script(slurm, context.plan, *restart, record, context.job)) follow(*next);
  });
  keep(context.config, record);
  return record;
}

void weigh(Record& record, const FailureEvidence& evidence) {
  record.stage = Stage::postmortem;
  record.verdict = judge_failure(evidence);
}

}  // namespace

Record give_verdict(slurm::Scheduler& slurm, JobContext context, Record record, const FailureEvidence& evidence,
                    const FollowRestart& follow) {
  weigh(record, evidence);
  std::optional<Decision> restart;
  or_log([&] {
    record.findings = evidence.findings;
    if (is_failure(overall(record.findings)))
      enforce_on_nodes(slurm, context.config, context.plan, record, context.job.nodes.size());
    record.suspects = suspects_after(record.findings, {}, context.job.nodes);
  });
  for (const auto& [node, what] : evidence.lost) {
    if (std::ranges::none_of(record.findings, [&name = node](const Finding& f) {
          return f.node == name && f.check == "host" && is_failure(f.verdict);
        }))
      record.findings.push_back(lost_node(node, what));
  }
  or_log([&] { restart = decide_on_restart(slurm, context, record, evidence); });
  return announce(slurm, context, std::move(record), evidence.stall.kind, restart, follow);
}

bool restart_or_warn(slurm::Scheduler& slurm, const JobContext& context, Record record, const FailureEvidence& evidence,
                     const FollowRestart& follow) {
  weigh(record, evidence);
  const auto restart =
      context.plan.watch == Watch::restart ? decide_on_restart(slurm, context, record, evidence) : std::nullopt;
  if (restart)
    return announce(slurm, context, std::move(record), HangKind::none, restart, follow).action == JobAction::requeued;
  if (context.job.batch) {
    slurm.tell_owner(context.job, lines_for_owner("while the job runs, " + record.verdict.headline(), record,
                                                  "The job is left running. Save a checkpoint if you still can."));
  }
  return false;
}

}  // namespace sanity::engine
