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
          .node_count = job.nodes.size(),
          .required_nodes = job.required_nodes,
          .usable_nodes = slurm.usable_nodes(job)};
}

// Drains what the decision says, and decides again if the brake will not have it.
Decision decide_and_drain(const Config& config, Plan& plan, const Record& record, JobStanding standing) {
  const BrakeSwitch brake = fetch_brake_switch(config);
  if (brake.on) plan.mode = Mode::observe;
  Decision decision = decide(record.findings, plan, standing);
  const DrainResult result = drain_nodes(patient_slurm(config), config.brake, brake.released_at, decision.drains);
  if (!result.spared.empty()) {
    standing.brake_tripped = true;
    decision = decide(record.findings, plan, standing);
  }
  const auto is_here = [&](const auto& nodes) { return std::ranges::count(nodes, record.node) > 0; };
  if (record.stage != Stage::confirm && (is_here(result.drained) || is_here(result.already_out))) note_drained(config);

  Lines notes;
  const auto note = [&](std::string_view what, const std::vector<std::string>& nodes) {
    if (!nodes.empty()) notes.push_back(fmt::format("{}: {}.", what, printable(join(nodes), 200)));
  };
  note("Drained", result.drained);
  note("Already out of service", result.already_out);
  note("Not drained, since so many nodes were that the site's brake has tripped", result.spared);
  if (brake.on) notes.emplace_back("An administrator has put the brake on.");
  if (config.file.empty()) notes.emplace_back("The site has no sanity-check.conf.");
  decision.notes.insert(decision.notes.begin(), notes.begin(), notes.end());
  return decision;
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
void prepare_restart(const Slurm& slurm, const Plan& plan, const Decision& decision, const Job& job) {
  try {
    if (!decision.avoid.empty()) slurm.exclude(job, decision.avoid);
    if (plan.requeue_to_head) slurm.move_to_head(job);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u: %s", job.id, error.what());
  }
}

}  // namespace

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
  record.reason = decision.reason;
  record.notes = decision.notes;

  const std::string what =
      decision.fate == Fate::ran ? "the checks failed" : fmt::format("the job was {}", name_of(decision.fate));
  Lines lines = {printable(fmt::format("sanity-check: {}: {}", what, decision.reason), 400)};
  syslog(LOG_WARNING, "job %u: %s", job.id, lines.front().c_str());
  for (const std::string& note : decision.notes) lines.push_back("  " + note);
  return {std::move(decision), std::move(lines)};
}

void end_try(const Config& config, const Plan& plan, const Decision& decision, const Job& job, int restart) {
  const Slurm slurm = patient_slurm(config);
  if (decision.fate == Fate::ran || job.restart != restart || !job.is_running()) return;
  if (decision.fate == Fate::stopped) {
    slurm.cancel(job);
    return;
  }
  try {
    slurm.requeue(job, decision.fate == Fate::held);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u cannot be requeued: %s", job.id, error.what());
    if (slurm.job(job.id).is_running()) slurm.cancel(job);
    return;
  }
  if (decision.fate == Fate::requeued) prepare_restart(slurm, plan, decision, job);
}

void enforce_after_job(const Config& config, Plan plan, Record& record) {
  const Slurm slurm = patient_slurm(config);
  Job job = slurm.job(record.job);
  JobStanding standing = standing_of(slurm, job, record.restart);
  standing.node_count = std::max<std::size_t>(standing.node_count, job.node_count);
  Decision decision = decide_and_drain(config, plan, record, standing);
  record.notes = decision.notes;
  const bool died_of_it = job.has_failed() && job.restart == record.restart &&
                          std::ranges::count(record.findings, Cause::hardware, &Finding::cause) > 0;
  if (!plan.requeue_after_fault || !died_of_it || decision.fate != Fate::requeued) return;

  decision.reason = "while it ran, " + decision.reason;
  note_in_ledger(slurm, job, record.restart, decision);
  if (decision.fate != Fate::requeued) return;
  slurm.requeue_ended(job);
  record.fate = Fate::requeued;
  prepare_restart(slurm, plan, decision, job);
}

}  // namespace sanity
