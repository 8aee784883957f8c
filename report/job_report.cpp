#include "report/job_report.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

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
void add_record(Try& attempt, const Record& record) {
  for (const std::string& note : record.notes) {
    if (std::ranges::count(attempt.notes, note) == 0) attempt.notes.push_back(note);
  }
  attempt.dropped.insert(record.dropped.begin(), record.dropped.end());
  if (record.stage == Stage::epilog) {
    for (const Finding& finding : record.findings) {
      if (finding.verdict > Verdict::pass) attempt.afterwards.push_back(finding);
      attempt.cause = std::max(attempt.cause, finding.cause);
    }
    return;
  }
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

// Of the nodes that the script got.
Verdict verdict_of(const Try& attempt) {
  Findings findings = attempt.findings;
  const auto is_dropped = [&](const std::string& node) { return attempt.dropped.contains(node); };
  std::erase_if(findings,
                [&](const Finding& f) { return is_dropped(f.node) || std::ranges::any_of(f.suspects, is_dropped); });
  return overall(findings);
}

JobState state_of(const Try& last, bool active) {
  if (!last.reason.empty() || last.outcome != JobAction::ran) return JobState::failed;
  if (!last.finished) return active ? JobState::checking : JobState::inconclusive;
  return verdict_of(last) >= Verdict::inconclusive ? JobState::inconclusive : JobState::passed;
}

}  // namespace

JobReport make_job_report(std::uint32_t job, std::vector<Record> records, const RestartLog& restart_log, bool active) {
  std::ranges::sort(records, {}, [](const Record& record) { return std::tie(record.stage, record.node); });
  std::map<int, Try> tries;
  for (const Record& record : records) add_record(tries[record.restart], record);
  for (const RestartEntry& entry : restart_log.entries) {
    Try& attempt = tries[entry.restart];
    attempt.outcome = entry.action;
    if (!entry.reason.empty()) attempt.reason = entry.reason;
  }

  JobReport report{.job = job};
  for (auto& [restart, attempt] : tries) {
    attempt.restart = restart;
    attempt.finished = attempt.finished || attempt.outcome != JobAction::ran;
    report.tries.push_back(std::move(attempt));
  }
  if (!report.tries.empty()) report.state = state_of(report.tries.back(), active);
  return report;
}

std::string describe_try(int restart, JobAction action, const std::string& reason) {
  const std::string what =
      action == JobAction::ran ? "failed its checks, and ran" : fmt::format("was {}", name_of(action));
  return printable(fmt::format("try {} {}{}{}", restart + 1, what, reason.empty() ? "" : ": ", reason), 400);
}

Lines to_text(const JobReport& report) {
  Lines lines = {fmt::format("job {}: {}", report.job, name_of(report.state))};
  for (const Try& attempt : report.tries) {
    if (!attempt.reason.empty() || attempt.outcome != JobAction::ran) {
      lines.push_back(describe_try(attempt.restart, attempt.outcome, attempt.reason));
    } else {
      lines.push_back(fmt::format("try {}: {}", attempt.restart + 1,
                                  attempt.finished ? in_words(verdict_of(attempt)) : "the checks have not ended"));
    }
    std::ranges::move(tabulate(attempt.findings), std::back_inserter(lines));
    if (!attempt.dropped.empty() && attempt.outcome == JobAction::ran)
      lines.push_back(printable("  The job went on without " + join(attempt.dropped) + ".", 400));
    for (const std::string& note : attempt.notes) lines.push_back("  " + printable(note, 400));
    if (attempt.afterwards.empty()) continue;
    constexpr auto causes =
        std::to_array<std::string_view>({"after it", "it met an error of its own program", "it met a hardware fault"});
    lines.push_back(
        fmt::format("try {}: {}:", attempt.restart + 1, causes.at(static_cast<std::size_t>(attempt.cause))));
    std::ranges::move(tabulate(attempt.afterwards), std::back_inserter(lines));
  }
  for (const std::string& note : report.notes) lines.push_back("note: " + note);
  return lines;
}

}  // namespace sanity::report
