#include "report/try_verdict.hpp"

#include <algorithm>
#include <tuple>

#include "core/model/wording.hpp"

namespace sanity::report {
namespace {

bool is_alike(const Finding& a, const Finding& b) {
  return std::tie(a.check, a.node, a.device, a.verdict, a.reason) ==
         std::tie(b.check, b.node, b.device, b.verdict, b.reason);
}

bool is_same(const Finding& a, const Finding& b) {
  return is_alike(a, b) && a.detail == b.detail;
}

// A later look may word the same fault differently, as with its count of messages. Each finding that is listed
// stands for one of the new ones at most, so that two faults of one device stay two.
void add_unlisted(Findings& listed, Findings more) {
  std::vector<bool> matched(listed.size());
  for (const auto matches : {is_same, is_alike}) {
    for (std::size_t i = 0; i < listed.size(); ++i) {
      const auto twin = std::ranges::find_if(more, [&](const Finding& finding) { return matches(listed[i], finding); });
      if (matched[i] || twin == more.end()) continue;
      matched[i] = true;
      listed[i].cause = std::max(listed[i].cause, twin->cause);
      more.erase(twin);
    }
  }
  listed.insert(listed.end(), more.begin(), more.end());
}

JobVerdict verdict_from_findings(const Try& attempt) {
  Findings met = attempt.afterwards;
  std::erase_if(met, [&](const Finding& f) { return f.cause == Cause::none || attempt.dropped.contains(f.node); });
  if (met.empty()) return {};
  const Finding& worst =
      *std::ranges::max_element(met, {}, [](const Finding& f) { return std::pair(f.cause, weight_of(f)); });
  JobVerdict verdict{.cause = worst.cause == Cause::hardware ? JobCause::hardware : JobCause::program,
                     .device = worst.device,
                     .evidence = headline_with_node(worst)};
  for (const Finding& finding : met) {
    if (finding.cause == worst.cause && !finding.node.empty() && std::ranges::count(verdict.nodes, finding.node) == 0)
      verdict.nodes.push_back(finding.node);
  }
  return verdict;
}

// For a verdict that has none of its own, as one from the AdminComment.
std::string_view usual_advice(JobCause cause, bool job_failed) {
  if (is_hardware(cause)) {
    return job_failed ? "Run the job again, from a checkpoint made before the fault."
                      : "The job is not known to have failed. Check its results, which the fault may have affected.";
  }
  if (cause == JobCause::program) {
    return job_failed ? "Look for the error in the job's output."
                      : "The job is not known to have failed. Look for the error in its output.";
  }
  return cause == JobCause::preemption ? "Submit the job again, unless Slurm has requeued it."
                                       : "Look for the first error in the job's output.";
}

}  // namespace

void add_afterwards(Try& attempt, const Record& record) {
  Findings found;
  for (const Finding& finding : record.findings) {
    if (finding.verdict > Verdict::pass) found.push_back(finding);
    attempt.cause = std::max(attempt.cause, finding.cause);
  }
  if (record.stage == Stage::daemon) {
    add_unlisted(attempt.afterwards, std::move(found));
  } else {
    attempt.afterwards.insert(attempt.afterwards.end(), found.begin(), found.end());
  }
  if (!attempt.dropped.contains(record.node))
    attempt.job_failed = attempt.job_failed || record.job_failed || record.action != JobAction::ran;
}

void add_postmortem(Try& attempt, const Record& record) {
  add_unlisted(attempt.postmortem_findings, record.findings);
  attempt.postmortem_measurements.insert(attempt.postmortem_measurements.end(), record.measurements.begin(),
                                         record.measurements.end());
  attempt.job_failed = true;
  add_verdict(attempt, record.verdict);
  if (record.action == JobAction::ran) return;
  attempt.outcome = std::max(attempt.outcome, record.action);
  if (!record.reason.empty()) attempt.reason = record.reason;
}

void add_verdict(Try& attempt, const JobVerdict& verdict) {
  if (verdict.cause <= attempt.verdict.cause) return;
  attempt.verdict = verdict;
  attempt.job_failed = true;
}

void settle_verdict(Try& attempt) {
  JobVerdict& verdict = attempt.verdict;
  if (verdict.cause == JobCause::none) {
    // Where the checks ended the try, its tasks were killed by us, and what the epilog saw came of the checks.
    const bool script_ran = RestartEntry{attempt.restart, attempt.outcome, attempt.reason}.script_ran();
    attempt.job_failed = script_ran && (attempt.job_failed || attempt.outcome != JobAction::ran);
    if (script_ran) verdict = verdict_from_findings(attempt);
  }
  if (verdict.cause == JobCause::none) return;
  if (verdict.advice.empty()) verdict.advice = usual_advice(verdict.cause, attempt.job_failed);
  if (verdict.cause == JobCause::program) attempt.cause = std::max(attempt.cause, Cause::application);
  if (is_hardware(verdict.cause)) attempt.cause = Cause::hardware;
}

}  // namespace sanity::report
