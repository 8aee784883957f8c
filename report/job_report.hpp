// The report of one job, put together from its records.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/model/job.hpp"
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
  Findings afterwards;            // the epilogs' and the daemons', but for their passes
  Cause cause = Cause::none;      // of whatever went wrong while the job ran
  std::set<std::string> dropped;  // nodes that failed, and for which spares stood in
  bool checked = false;           // something is known of its checks, and not only of how it ended
  bool job_failed = false;  // the script or a task is known to have failed. If not, it only met what is in `verdict`.
  JobVerdict verdict;
  Findings postmortem_findings;
  Measurements postmortem_measurements;
};

struct JobReport {
  std::uint32_t job = 0;
  JobState state = JobState::unchecked;  // of the last try, as are the next two
  bool job_failed = false;
  JobVerdict verdict;
  std::vector<Try> tries;
  std::vector<std::string> notes;  // what could not be read
};

// `known` is what Slurm says of the job, and is empty if Slurm has forgotten it.
JobReport make_job_report(std::uint32_t job, std::vector<Record> records, const Job& known);

// The worst verdict of the checks before the script, on the nodes that it got.
Verdict verdict_of_checks(const Try& attempt);

// "the hardware failed: n2: ...", or "it met a hardware fault: n2: ..." where the job is not known to have failed.
std::string headline_of(const JobVerdict& verdict, bool job_failed);
// What follows "job 7: ": the verdict if there is one, and else the state.
std::string headline_of(const JobReport& report);

// "try 1 was requeued: n2: gemm gpu3 slow 512 TFLOP/s, peers 716"
std::string describe_try(int restart, JobAction action, const std::string& reason);

Lines to_text(const JobReport& report);
std::string catalogue_as_json_text();
// The result of `sanity-check run`.
std::string to_json_text(const Measurements& measurements, const Findings& findings, double seconds);

}  // namespace sanity::report
