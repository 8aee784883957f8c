// The report of one job, put together from its records.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/model/record.hpp"
#include "report/summary.hpp"

namespace sanity::report {

enum class JobState : std::uint8_t { unchecked, checking, passed, inconclusive, failed };
SANITY_NAMES(JobState, "unchecked", "checking", "passed", "inconclusive", "failed")

struct Try {
  int restart = 0;
  JobAction outcome = JobAction::ran;
  std::string reason;
  std::vector<std::string> notes;
  bool finished = true;  // otherwise the gate, or root's confirmation, has yet to report
  Findings findings;
  Measurements measurements;      // root's own
  Findings afterwards;            // the epilogs', but for their passes
  Cause cause = Cause::none;      // of whatever went wrong while the job ran
  std::set<std::string> dropped;  // nodes that failed, and for which spares stood in
};

struct JobReport {
  std::uint32_t job = 0;
  JobState state = JobState::unchecked;  // of the last try
  std::vector<Try> tries;
  std::vector<std::string> notes;  // what could not be read
};

// `active` says that the job is running or waiting to.
JobReport make_job_report(std::uint32_t job, std::vector<Record> records, const RestartLog& restart_log, bool active);

// "try 1 was requeued: n2: gemm gpu3 slow 512 TFLOP/s, peers 716"
std::string describe_try(int restart, JobAction action, const std::string& reason);

Lines to_text(const JobReport& report);
std::string to_json_text(const JobReport& report);
std::string catalogue_as_json_text();
// The result of `sanity-check run`.
std::string to_json_text(const Measurements& measurements, const Findings& findings, double seconds);

}  // namespace sanity::report
