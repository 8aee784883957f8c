// Says why a job failed, from what root found afterwards.
#pragma once

#include <map>
#include <set>

#include "core/model/aftermath.hpp"
#include "core/model/finding.hpp"
#include "core/model/job_verdict.hpp"
#include "core/model/stall.hpp"

namespace sanity::inline core {

// What became of the job's active checks after it had failed.
enum class Recheck : std::uint8_t { done, none_asked, left_to_other_tasks };

struct FailureEvidence {
  int status = 0;  // of the script or the command, as from waitpid
  bool batch = true;
  bool preempted = false;
  Recheck recheck = Recheck::done;
  Findings findings;                        // root's own
  std::map<std::string, Aftermath> nodes;   // those that answered
  std::map<std::string, std::string> lost;  // by node, what became of it: "stopped answering"
  // Those that were still running when the script ended, at that time since 1970, and that root then cancelled.
  std::set<std::uint32_t> leftover_steps;
  std::int64_t ended_milliseconds = 0;
  Names silent;  // those of the lost that we ourselves could not reach
  Stall stall;
};

// Whether the finding can explain a job's end. A slow device or a leftover process ends no job.
bool is_hardware_cause(const Finding& finding);

JobVerdict judge_failure(const FailureEvidence& evidence);

// The failure of a node as a whole. `what` is as in FailureEvidence::lost.
Finding lost_node(const std::string& node, const std::string& what);

}  // namespace sanity::inline core
