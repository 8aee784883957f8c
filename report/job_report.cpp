#include "report/job_report.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "report/try_verdict.hpp"

namespace sanity::report {
namespace {

// The owner's word can add to root's findings or make one worse, but never better.
void lay_over(Findings& findings, const Findings& claimed) {
  for (const Finding& claim : claimed) {
    const auto known = std::ranges::find_if(findings, [&](const Finding& finding) {
      return std::tie(finding.check, finding.node, finding.device) == std::tie(claim.check, claim.node, claim.device);
    });
    if (known == findings.end()) {
      findings.push_back(claim);
    } else if (claim.verdict > known->verdict) {
      *known = claim;
    }
  }
}

// Records must come in the order of the stages.
void add_checks(Try& attempt, const Record& record) {
  if (record.stage == Stage::gate) {
    lay_over(attempt.findings, record.findings);
    attempt.finished = overall(record.findings) < Verdict::inconclusive;
    return;
  }
  if (record.stage == Stage::confirm && !record.measurements.empty()) {
    attempt.findings.clear();
    attempt.measurements.clear();
  }
  attempt.findings.insert(attempt.findings.end(), record.findings.begin(), record.findings.end());
  attempt.measurements.insert(attempt.measurements.end(), record.measurements.begin(), record.measurements.end());
  const bool goes_on = !record.dropped.empty() && !record.reason.empty();
  attempt.finished = !record.gated;
  attempt.outcome = std::max(attempt.outcome, record.action);
  if (!record.reason.empty() && !goes_on) attempt.reason = record.reason;
}

void add_record(Try& attempt, const Record& record) {
  for (const std::string& note : record.notes) {
    if (std::ranges::count(attempt.notes, note) == 0) attempt.notes.push_back(note);
  }
  attempt.dropped.insert(record.dropped.begin(), record.dropped.end());
  attempt.checked = attempt.checked || (record.stage != Stage::daemon && record.stage != Stage::postmortem);
  if (record.stage == Stage::postmortem) {
    add_postmortem(attempt, record);
  } else if (record.stage == Stage::epilog || record.stage == Stage::daemon) {
    add_afterwards(attempt, record);
  } else {
    add_checks(attempt, record);
  }
}

bool failed_in_slurm(const Job& job) {
  constexpr auto states = std::to_array<std::string_view>({"FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"});
  return std::ranges::count(states, job.state) > 0 || (job.is_completing() && job.has_failed());
}

JobState state_of(const Try& last, bool active) {
  if (!last.reason.empty() || last.outcome != JobAction::ran) return JobState::failed;
  if (last.job_failed && is_hardware(last.verdict.cause)) return JobState::failed;
  if (!last.checked) return JobState::unchecked;
  if (!last.finished) return active ? JobState::checking : JobState::inconclusive;
  return verdict_of_checks(last) >= Verdict::inconclusive ? JobState::inconclusive : JobState::passed;
}

}  // namespace

Verdict verdict_of_checks(const Try& attempt) {
  Findings findings = attempt.findings;
  const auto is_dropped = [&](const std::string& node) { return attempt.dropped.contains(node); };
  std::erase_if(findings,
                [&](const Finding& f) { return is_dropped(f.node) || std::ranges::any_of(f.suspects, is_dropped); });
  return overall(findings);
}

JobReport make_job_report(std::uint32_t job, std::vector<Record> records, const Job& known) {
  std::ranges::sort(records, {}, [](const Record& record) { return std::tie(record.stage, record.node); });
  std::map<int, Try> tries;
  for (const Record& record : records) add_record(tries[record.restart], record);
  const RestartLog& restart_log = known.restart_log;
  for (const RestartEntry& entry : restart_log.entries) {
    Try& attempt = tries[entry.restart];
    attempt.checked = true;
    // A try that failed its checks and ran may have been requeued by its postmortem.
    if (entry.action != JobAction::ran || attempt.verdict.cause == JobCause::none) attempt.outcome = entry.action;
    if (!entry.reason.empty()) attempt.reason = entry.reason;
  }
  if (restart_log.verdict.cause != JobCause::none) add_verdict(tries[restart_log.verdict_restart], restart_log.verdict);

  JobReport report{.job = job, .job_failed = failed_in_slurm(known)};
  for (auto& [restart, attempt] : tries) {
    attempt.restart = restart;
    attempt.finished = attempt.finished || attempt.outcome != JobAction::ran;
    attempt.job_failed = attempt.job_failed || (restart == known.restart && failed_in_slurm(known));
    settle_verdict(attempt);
    report.tries.push_back(std::move(attempt));
  }
  if (report.tries.empty()) return report;
  const Try& last = report.tries.back();
  report.state = state_of(last, known.is_running());
  report.verdict = last.verdict;
  // Slurm may tell of a later try, which has left no record here.
  const bool later_failed = report.job_failed && known.restart > last.restart && last.verdict.cause == JobCause::none;
  report.job_failed = last.job_failed || later_failed;
  return report;
}

}  // namespace sanity::report
