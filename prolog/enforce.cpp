#include "prolog/enforce.hpp"

#include <syslog.h>

#include <algorithm>

#include <fmt/format.h>

#include "prolog/drains.hpp"
#include "prolog/keep.hpp"
#include "prolog/passive.hpp"

namespace sanity {
namespace {

JobStanding standing_of(const Slurm& slurm, const Job& job, int restart) {
  return {.id = job.leader,
          .earlier_reasons = job.ledger.restarts_before(restart),
          .batch = job.batch,
          .requeue_allowed = job.requeue_allowed,
          .node_count = job.node_count,
          .required_nodes = job.required_nodes,
          .usable_nodes = slurm.usable_nodes(job)};
}

// Drains what the decision says, and decides again if the brake will not have it. The record's notes say what was done.
Decision decide_and_drain(const Config& config, Plan& plan, Record& record, JobStanding standing) {
  const BrakeSwitch brake = fetch_brake_switch(config);
  if (brake.on) plan.mode = Mode::observe;
  Decision decision = decide(record.findings, plan, standing);
  const DrainResult result = drain_nodes(patient_slurm(config), config.brake, brake.released_at, decision.drains);
  if (!result.spared.empty()) {
    standing.brake_tripped = true;
    decision = decide(record.findings, plan, standing);
  }
  const auto is_here = [&](const auto& nodes) { return std::ranges::count(nodes, record.node) > 0; };
  if (record.stage != Stage::confirm && (is_here(result.drained) || is_here(result.already_out)))
    note_drained(config, record.findings);

  record.reason = decision.reason;
  record.drained = result.drained;
  record.spared = result.spared;
  const auto note = [&](std::string_view what, const std::vector<std::string>& nodes) {
    if (!nodes.empty()) record.notes.push_back(fmt::format("{}: {}.", what, printable(join(nodes), 200)));
  };
  note("Drained", result.drained);
  note("Already out of service", result.already_out);
  note("Not drained, since so many nodes were that the site's brake has tripped", result.spared);
  if (brake.on) record.notes.emplace_back("An administrator has put the brake on.");
  if (config.file.empty()) record.notes.emplace_back("The site has no sanity-check.conf.");
  return decision;
}

// With no job waiting, only the drain is to be decided.
void drain_alone(const Config& config, Plan& plan, Record& record) {
  Plan without_fate = plan;
  without_fate.on_fail = without_fate.on_required_fail = OnFail::warn;
  const Decision decision = decide_and_drain(config, without_fate, record, {.id = record.job});
  if (!decision.only_observed) return;
  plan.mode = Mode::observe;
  record.notes.push_back(decision.notes.back());
}

void note_in_ledger(const Slurm& slurm, Job& job, int restart, Decision& decision) {
  try {
    job.ledger.record({restart, decision.fate, decision.reason});
    slurm.write_ledger(job);
  } catch (const SlurmError& error) {
    // A restart that is not counted could be repeated for ever.
    if (decision.fate == Fate::requeued) decision.fate = Fate::stopped;
    decision.notes.push_back(fmt::format("The failure could not be noted in the job's record: {}.", error.what()));
  }
}

// Slurm changes these only for a job that waits.
void prepare_restart(const Slurm& slurm, const Decision& decision, const Job& job) {
  try {
    if (!decision.avoid.empty()) slurm.exclude(job, decision.avoid);
    if (decision.to_head) slurm.move_to_head(job);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u: %s", job.id, error.what());
  }
}

}  // namespace

Slurm waiting_slurm(const Config& config) {
  return Slurm(config, Clock::now() + config.limits.controller_wait);
}

Slurm patient_slurm(const Config& config) {
  static const auto first_needed = Clock::now();
  return Slurm(config, first_needed + config.limits.controller_wait);
}

Sentence enforce(const Config& config, Plan plan, Record& record, Job job) {
  const Slurm slurm = patient_slurm(config);
  Decision decision = decide_and_drain(config, plan, record, standing_of(slurm, job, record.restart));
  // Draining can take seconds, in which other nodes may have written.
  job.ledger = slurm.job(job.id).ledger;
  if (plan.mode == Mode::enforce && !decision.only_observed) note_in_ledger(slurm, job, record.restart, decision);
  record.fate = decision.fate;
  record.notes.insert(record.notes.end(), decision.notes.begin(), decision.notes.end());

  const std::string what =
      decision.fate == Fate::ran ? "the checks failed" : fmt::format("the job was {}", name_of(decision.fate));
  Lines lines = {printable(fmt::format("sanity-check: {}: {}", what, decision.reason), 400)};
  syslog(LOG_WARNING, "job %u: %s", job.id, lines.front().c_str());
  for (const std::string& note : record.notes) lines.push_back("  " + note);
  return {std::move(decision), std::move(lines)};
}

void end_try(const Config& config, const Decision& decision, const Job& job, int restart) {
  const Slurm slurm = patient_slurm(config);
  const bool requeued = job.restart == restart + 1 && !job.is_running();
  if (decision.fate == Fate::ran || (!requeued && (job.restart != restart || !job.is_running()))) return;
  if (decision.fate == Fate::stopped) {
    slurm.cancel(job);
    return;
  }
  try {
    if (!requeued) slurm.requeue(job, decision.fate == Fate::held);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u cannot be requeued: %s", job.id, error.what());
    if (slurm.job(job.id).is_running()) {
      slurm.cancel(job);
      return;
    }
  }
  if (decision.fate == Fate::requeued) prepare_restart(slurm, decision, job);
}

void enforce_after_job(const Config& config, Plan plan, Record& record) {
  drain_alone(config, plan, record);
  const bool struck = std::ranges::count(record.findings, Cause::hardware, &Finding::cause) > 0;
  if (!plan.requeue_after_fault || !struck || !record.spared.empty()) return;
  const Slurm slurm = patient_slurm(config);
  Job job = slurm.job(record.job);
  if (!job.has_failed() || job.restart != record.restart) return;
  Decision decision = decide(record.findings, plan, standing_of(slurm, job, record.restart));
  if (decision.fate != Fate::requeued) return;

  decision.reason = "while it ran, " + decision.reason;
  // Slurm refuses to change a job that has ended. It cannot start again before this epilog returns.
  slurm.requeue_ended(job);
  note_in_ledger(slurm, job, record.restart, decision);
  record.fate = decision.fate;
  if (decision.fate != Fate::requeued) {
    slurm.cancel(job);
    return;
  }
  prepare_restart(slurm, decision, job);
}

void enforce_on_idle_node(const Config& config, Record& record) {
  Plan plan = make_plan(config, {}, "", 0);
  // A node is left alone if any of its partitions would leave it alone.
  for (const std::string& partition : patient_slurm(config).partitions_of(record.node)) {
    const Plan own = make_plan(config, {}, partition, 0);
    if (own.mode == Mode::observe) plan.mode = Mode::observe;
    plan.observed.insert(plan.observed.end(), own.observed.begin(), own.observed.end());
  }
  drain_alone(config, plan, record);
}

}  // namespace sanity
