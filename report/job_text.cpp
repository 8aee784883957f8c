// A job's report as text.
#include <algorithm>

#include <fmt/format.h>

#include "report/job_report.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t max_verdict_bytes = 600;
constexpr auto what_it_met =
    std::to_array<std::string_view>({"after it", "it met an error of its own program", "it met a hardware fault"});

std::string_view words_for(Cause cause) {
  return what_it_met.at(static_cast<std::size_t>(cause));
}

void add_table(Lines& lines, const Findings& findings) {
  std::ranges::move(tabulate(findings), std::back_inserter(lines));
}

void add_notes(Lines& lines, const Try& attempt) {
  for (const std::string& note : attempt.notes) lines.push_back("  " + printable(note, 400));
}

void add_start(Lines& lines, const Try& attempt) {
  const bool ended = !attempt.reason.empty() || attempt.outcome != JobAction::ran;
  if (ended) lines.push_back(describe_try(attempt.restart, attempt.outcome, attempt.reason));
  const std::string_view result = attempt.finished ? in_words(verdict_of_checks(attempt)) : "the checks have not ended";
  if (attempt.job_failed || attempt.verdict.cause != JobCause::none) {
    if (!attempt.findings.empty())
      lines.push_back(fmt::format("try {}, before it ran: {}", attempt.restart + 1, result));
  } else if (!ended) {
    lines.push_back(fmt::format("try {}: {}", attempt.restart + 1, result));
  }
  add_table(lines, attempt.findings);
  if (!attempt.dropped.empty() && attempt.outcome == JobAction::ran)
    lines.push_back(printable("  The job went on without " + join(attempt.dropped) + ".", 400));
}

void add_try(Lines& lines, const Try& attempt) {
  const int number = attempt.restart + 1;
  const bool has_verdict = attempt.verdict.cause != JobCause::none;
  add_start(lines, attempt);
  if (!has_verdict) add_notes(lines, attempt);
  if (!attempt.afterwards.empty()) {
    const Cause met = std::ranges::max(attempt.afterwards, {}, &Finding::cause).cause;
    lines.push_back(fmt::format("try {}: {}:", number, words_for(met)));
    add_table(lines, attempt.afterwards);
  }
  if (!attempt.postmortem_findings.empty()) {
    lines.push_back(fmt::format("try {}, checked again after it failed:", number));
    add_table(lines, attempt.postmortem_findings);
  }
  if (!has_verdict) return;
  lines.push_back(fmt::format("try {}, verdict: {}", number, headline_of(attempt.verdict, attempt.job_failed)));
  add_notes(lines, attempt);
}

}  // namespace

std::string headline_of(const JobVerdict& verdict, bool job_failed) {
  const Cause met = is_hardware(verdict.cause) ? Cause::hardware : Cause::application;
  return printable(job_failed ? verdict.headline() : fmt::format("{}: {}", words_for(met), verdict.evidence),
                   max_verdict_bytes);
}

std::string headline_of(const JobReport& report) {
  if (report.verdict.cause != JobCause::none) return headline_of(report.verdict, report.job_failed);
  if (report.job_failed && report.state != JobState::failed)
    return "the job or one of its tasks failed, and there is no verdict on why";
  return std::string(name_of(report.state));
}

std::string describe_try(int restart, JobAction action, const std::string& reason) {
  const std::string what =
      action == JobAction::ran ? "failed its checks, and ran" : fmt::format("was {}", name_of(action));
  return printable(fmt::format("try {} {}{}{}", restart + 1, what, reason.empty() ? "" : ": ", reason), 400);
}

Lines to_text(const JobReport& report) {
  Lines lines = {fmt::format("job {}: {}", report.job, headline_of(report))};
  if (!report.verdict.advice.empty()) lines.push_back("  " + printable(report.verdict.advice, max_verdict_bytes));
  if (report.verdict.cause != JobCause::none && !is_hardware(report.verdict.cause) &&
      report.tries.back().cause == Cause::hardware)
    lines.emplace_back("  It also met a hardware fault; see below.");
  for (const Try& attempt : report.tries) add_try(lines, attempt);
  for (const std::string& note : report.notes) lines.push_back("note: " + note);
  return lines;
}

}  // namespace sanity::report
