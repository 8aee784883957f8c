// Turns root's findings into drains and an action for the job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/finding.hpp"
#include "core/model/wording.hpp"
#include "core/policy/plan.hpp"
#include "core/policy/restart_log.hpp"

namespace sanity::inline core {

// What the controller says of the try that was checked.
struct JobStanding {
  std::uint32_t id = 0;
  std::vector<Findings> earlier_failures;  // one for each restart that we have caused
  bool batch = true;
  bool requeue_allowed = true;
  std::size_t node_count = 1;
  std::vector<std::string> required_nodes;  // --nodelist
  std::vector<std::string> usable_nodes;    // where it could start instead
  bool brake_tripped = false;
  bool cannot_drain = false;  // Slurm did not take the drains
  bool certify = false;       // the job is a certification
};

struct Drain {
  std::string node;
  std::string reason;
  std::string short_reason;  // the same for every node that failed alike
};

struct Decision {
  std::vector<Drain> drains;
  JobAction action = JobAction::ran;
  std::vector<std::string> avoid;   // nodes that stay in service, for a requeued job to exclude
  bool to_head = false;             // of the queue
  std::chrono::seconds pause{};     // before a requeued job may start again
  std::chrono::seconds hold_for{};  // the longest that its healthy nodes are kept for it
  bool only_observed = false;
  std::vector<std::string> would_drain;  // if so, what enforcing would have done
  JobAction would_do = JobAction::ran;
  bool nearly_all_alike = false;
  std::string reason;              // of the failure, on one line; empty if nothing failed
  std::vector<std::string> notes;  // for the job's owner: why this action, and what they can do
  std::vector<Drain> dead;         // to be set down before the requeue
};

// Slurm 22.05 skips the Prolog of a job that comes back to a node within 2 s of its clean-up there.
constexpr std::chrono::seconds least_pause{3};
// Slurm's own, unless the site has changed it.
constexpr std::chrono::seconds longest_pause{120};

// When so many nodes fail alike, the check or the site is suspected, and none is drained.
constexpr bool is_nearly_all(std::size_t failing, std::size_t nodes) {
  return failing >= 3 && 5 * failing >= 4 * nodes;
}

// The job cannot run there, and the node is drained only if the site says so.
inline bool is_not_ready(const Finding& finding) {
  return is_failure(finding.verdict) && finding.reason == Reason::not_ready;
}

// Whether the findings call for a decision at all. If not, the job runs and Slurm is not asked anything.
bool fails(const Findings& findings, const Plan& plan);

// Those that count as failures, worst first.
Findings failures_of(const Findings& findings, const Plan& plan);

// Whether the findings keep the job from running, as far as can be told without asking Slurm.
bool halts(const Findings& findings, const Plan& plan);

// The findings must be root's own.
Decision decide(const Findings& findings, const Plan& plan, const JobStanding& job);

// The job's maximum check time has passed: the failure policy applies, and nothing is drained.
Finding out_of_time(const Plan& plan);

}  // namespace sanity::inline core
