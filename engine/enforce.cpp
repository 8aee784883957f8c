#include "engine/enforce.hpp"

#include <syslog.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/process.hpp"
#include "core/model/occupant.hpp"
#include "engine/drains.hpp"
#include "engine/keep.hpp"
#include "engine/node/passive.hpp"
#include "engine/retest.hpp"
#include "report/summary.hpp"

namespace sanity::engine {
namespace {

JobStanding standing_of(const Job& job, int restart) {
  return {.id = job.leader,
          .earlier_failures = job.restart_log.restarts_before(restart),
          .batch = job.batch,
          .requeue_allowed = job.requeue_allowed,
          .node_count = job.node_count,
          .required_nodes = job.required_nodes};
}

// An owner could leave a process on a GPU in order to have the job requeued to the head.
bool is_obstructed_by(const std::string& user, const Record& record) {
  if (user.empty() || !std::ranges::any_of(record.findings, is_not_ready)) return false;
  for (const Measurement& measurement : record.measurements) {
    for (const Reading& reading : measurement.readings) {
      if (std::ranges::count(occupants_of(reading), user, &Occupant::user) > 0) return true;
    }
  }
  return false;
}

// Where the job could start instead, which matters only if it is to avoid a node that stays in service. Empty if
// unknown.
Names other_places(slurm::Scheduler& slurm, const Job& job, const Record& record) {
  const auto stays = [&](const Finding& finding) {
    const bool undrained = !finding.node.empty() && std::ranges::count(record.drained, finding.node) == 0;
    return is_failure(finding.verdict) && (undrained || !finding.suspects.empty());
  };
  if (!job.batch || std::ranges::none_of(record.findings, stays)) return {};
  try {
    // A job has one confirmation, but a prolog on every node, and those must not each load the table of all nodes.
    if (!spans_job(record.stage)) return slurm.allowed_nodes(job);
    Names names;
    for (const UsableNode& node : slurm.usable_nodes(job)) names.push_back(node.name);
    return names;
  } catch (const slurm::Error& error) {
    syslog(LOG_WARNING, "job %u: %s", job.id, error.what());
    return {};
  }
}

// Drains what the findings call for, as far as the brake and Slurm allow. The standing and the record's notes say what
// came of it.
void drain(slurm::Scheduler& slurm, const Config& config, Plan& plan, Record& record, JobStanding& standing) {
  const BrakeSwitch brake = fetch_brake_switch(config);
  if (brake.on) plan.mode = Mode::observe;
  DrainResult result;
  try {
    result = drain_nodes(slurm, config, brake.released_at, decide(record.findings, plan, standing).drains,
                         record.stage == Stage::prolog ? standing.node_count : 1);
  } catch (const slurm::Error& error) {
    // The job can still be kept off the node.
    standing.cannot_drain = true;
    record.notes.push_back(fmt::format("Not drained, since {}.", error.what()));
    syslog(LOG_ERR, "job %u: %s", record.job, record.notes.back().c_str());
  }
  standing.brake_tripped = !result.spared.empty();
  const auto is_here = [&](const auto& nodes) { return std::ranges::count(nodes, record.node) > 0; };
  if (!spans_job(record.stage) && (is_here(result.drained) || is_here(result.already_out)))
    detach([&] { note_drained(config, record.findings); }, std::chrono::seconds(2));

  // It may be draining for a fault that a reset clears, and would then be resumed with no repair.
  for (const std::string& node : result.drained_by_us_before ? result.already_out : Names()) {
    const auto is_wrong = [&](const Finding& f) {
      return f.node == node && f.reason == Reason::wrong_result && is_failure(f.verdict) && !f.by_user;
    };
    if (std::ranges::any_of(record.findings, is_wrong)) or_log([&] { note_wrong_result(slurm, node); });
  }

  record.drained = result.drained;
  record.spared = result.spared;
  // The daemon, the postmortem and the epilog each meet a fault in turn.
  if (follows_job_start(record.stage) && result.drained_by_us_before && result.spared.empty())
    record.told_before = true;
  const auto note = [&](std::string_view what, const Names& nodes) {
    if (!nodes.empty()) record.notes.push_back(note_on(what, nodes));
  };
  if (!record.drained.empty()) record.notes.push_back(note_of_drains(record));
  note("Already out of service", result.already_out);
  note("Not drained, since the site has reached its limit on drained nodes", result.spared);
  if (brake.on) record.notes.emplace_back("An administrator has paused all drains and requeues.");
  if (config.file.empty()) record.notes.emplace_back("The site has no sanity-check.conf.");
}

// With no job waiting, only the drain is to be decided. Returns false if Slurm did not take it.
bool drain_alone(slurm::Scheduler& slurm, const Config& config, Plan& plan, Record& record,
                 std::size_t node_count = 1) {
  Plan without_action = plan;
  without_action.on_fail = without_action.on_required_fail = OnFail::warn;
  JobStanding standing{.id = record.job, .node_count = node_count};
  drain(slurm, config, without_action, record, standing);
  const Decision decision = decide(record.findings, without_action, standing);
  record.reason = decision.reason;
  record.would_drain = decision.would_drain;
  if (decision.only_observed) {
    plan.mode = Mode::observe;
    record.notes.push_back(decision.notes.back());
  }
  return !standing.cannot_drain;
}

}  // namespace

Enforcement enforce(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, Job job) {
  slurm.persist();
  JobStanding standing = standing_of(job, record.restart);
  if (is_obstructed_by(job.user, record)) plan.requeue_to_head = false;
  drain(slurm, config, plan, record, standing);
  standing.usable_nodes = other_places(slurm, job, record);
  Decision decision = decide(record.findings, plan, standing);
  record.reason = decision.reason;
  if (plan.mode == Mode::enforce && !decision.only_observed) note_in_restart_log(slurm, job, record.restart, decision);
  record.action = decision.action;
  record.would_drain = decision.would_drain;
  record.would_do = decision.would_do;
  record.notes.insert(record.notes.end(), decision.notes.begin(), decision.notes.end());

  const std::string what =
      decision.action == JobAction::ran ? "the checks failed" : fmt::format("the job was {}", name_of(decision.action));
  Lines lines = {printable(fmt::format("sanity-check: {}: {}", what, decision.reason), 400)};
  syslog(LOG_WARNING, "job %u: %s", job.id, lines.front().c_str());
  // Root's side has printed the findings, and these with them.
  if (record.stage == Stage::prolog)
    std::ranges::move(report::how_to_reproduce(record.findings), std::back_inserter(lines));
  for (const std::string& note : record.notes) lines.push_back("  " + note);
  return {std::move(decision), std::move(lines)};
}

Enforcement enforce_on_step(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, Job job) {
  slurm.persist();
  drain_alone(slurm, config, plan, record, job.node_count);
  const bool stops = halts(record.findings, plan);
  record.reason.insert(0, while_it_ran);
  if (plan.mode == Mode::enforce) {
    Decision on_job{.reason = record.reason};
    note_in_restart_log(slurm, job, record.restart, on_job);
  }
  record.notes.emplace_back(stops ? "The step that asked for these checks was not started. The job goes on."
                                  : "The step that asked for these checks runs anyway.");
  const char* what = stops ? "the step was stopped" : "the checks failed";
  Lines lines = {printable(fmt::format("sanity-check: {}: {}", what, record.reason), 400)};
  syslog(LOG_WARNING, "job %u: %s", job.id, lines.front().c_str());
  for (const std::string& note : record.notes) lines.push_back("  " + note);
  return {{.action = stops ? JobAction::stopped : JobAction::ran}, std::move(lines)};
}

std::optional<Restart> end_try(slurm::Scheduler& slurm, const Decision& decision, const Job& job, int restart) {
  slurm.persist();
  const bool requeued = job.restart == restart + 1 && !job.is_running();
  if (decision.action == JobAction::ran || (!requeued && (job.restart != restart || !job.is_running()))) return {};
  if (decision.action == JobAction::stopped) {
    slurm.cancel(job);
    return {};
  }
  const auto next =
      decision.action == JobAction::requeued && !requeued ? begin_restart(slurm, decision, job) : std::nullopt;
  try {
    if (!requeued) slurm.requeue(job, decision.action == JobAction::held);
  } catch (const slurm::Error& error) {
    syslog(LOG_WARNING, "job %u cannot be requeued: %s", job.id, error.what());
    if (slurm.job(job.id).is_running()) {
      slurm.cancel(job);
      return next;
    }
  }
  if (decision.action == JobAction::requeued) prepare_restart(slurm, decision, job);
  return next;
}

void enforce_on_spares(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, const Job& job) {
  slurm.persist();
  drain_alone(slurm, config, plan, record, job.node_count);
  syslog(LOG_WARNING, "job %u goes on with a spare: %s", job.id, printable(record.reason, 400).c_str());
}

void stop_without_slurm(const Plan& plan, Record& record, const std::exception& error) {
  syslog(LOG_ERR, "job %u failed its checks, and Slurm could not be told: %s", record.job, error.what());
  const Decision decision = decide(record.findings, plan, {});
  record.action = decision.action == JobAction::ran ? JobAction::ran : JobAction::stopped;
  record.reason = decision.reason;
  record.notes.push_back(fmt::format("Slurm could not be told: {}.", error.what()));
}

bool enforce_on_nodes(slurm::Scheduler& slurm, const Config& config, Plan& plan, Record& record,
                      std::size_t node_count) {
  slurm.persist();
  return drain_alone(slurm, config, plan, record, node_count);
}

Decision decide_restart(slurm::Scheduler& slurm, Plan plan, const Record& record, const Job& job) {
  if (plan.watch == Watch::restart) plan.on_fail = plan.on_required_fail = OnFail::requeue;
  JobStanding standing = standing_of(job, record.restart);
  standing.usable_nodes = other_places(slurm, job, record);
  Decision decision = decide(record.findings, plan, standing);
  decision.reason.insert(0, while_it_ran);
  return decision;
}

std::optional<Restart> restart_after_script(slurm::Scheduler& slurm, const Plan& plan, Decision decision,
                                            Record& record, Job job) {
  auto next = begin_restart(slurm, decision, job);
  // Slurm would wait for them to clean up. And if such a node is the last to leave a requeued job, Slurm 22.05 keeps
  // the old try's GRES: the next try's steps get no GPU, and its nodes never get theirs back. So they go first.
  for (const Drain& dead : decision.dead) or_log([&] { slurm.set_down({dead.node}, dead.reason); });
  // Slurm refuses to change a job that has ended, so the note comes second. The job cannot start again before this
  // node's epilog has returned. Another node may have been quicker.
  const bool requeued = or_log([&] { job.is_running() ? slurm.requeue(job, false) : slurm.requeue_ended(job); });
  if (!requeued && slurm.job(job.id).restart == job.restart) return next;
  if (plan.spares > 0) {
    if (next) {
      next->unnoted = true;
      next->most_nodes += plan.spares;
    }
    record.action = JobAction::requeued;
    return next;
  }
  note_in_restart_log(slurm, job, record.restart, decision);
  record.action = decision.action;
  if (decision.action == JobAction::requeued) {
    prepare_restart(slurm, decision, job);
  } else {
    slurm.cancel(job);
  }
  return next;
}

std::optional<Restart> enforce_after_job(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record,
                                         const Names& nodes) {
  enforce_on_nodes(slurm, config, plan, record, 1);
  const bool struck = std::ranges::count(record.findings, Cause::hardware, &Finding::cause) > 0;
  if (!plan.requeue_after_fault || !struck || !record.spared.empty()) return {};
  Job job = slurm.job(record.job);
  if (!job.has_failed() || job.restart != record.restart) return {};
  const Decision decision = decide_restart(slurm, plan, record, job);
  if (decision.action != JobAction::requeued) return {};
  // Slurm lists only those that are still completing the job.
  if (!nodes.empty()) job.nodes = nodes;
  return restart_after_script(slurm, plan, decision, record, job);
}

bool enforce_on_own_node(slurm::Scheduler& slurm, const Config& config, Record& record) {
  slurm.persist();
  Plan plan = make_plan(config, {}, "", 0);
  // A node is left alone if any of its partitions would leave it alone.
  const Names partitions = slurm.partitions_of(record.node);
  if (!partitions.empty()) plan.drain_if_not_ready = true;
  for (const std::string& partition : partitions) {
    const Plan own = make_plan(config, {}, partition, 0);
    plan.drain_if_not_ready = plan.drain_if_not_ready && own.drain_if_not_ready;
    if (own.mode == Mode::observe) plan.mode = Mode::observe;
    plan.observed.insert(plan.observed.end(), own.observed.begin(), own.observed.end());
  }
  return drain_alone(slurm, config, plan, record);
}

}  // namespace sanity::engine
