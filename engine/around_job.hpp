// Root's work on each node of a job: the node checks before it, and the passive ones again after it.
#pragma once

#include "engine/job_context.hpp"
#include "engine/restart.hpp"

namespace sanity::engine {

// Fills in the record's measurements and findings. It comes with the job, the node and the selection.
void check_before_job(const Config& config, const Plan& plan, Clock::time_point deadline, Record& record);

struct PrologHooks {
  // From now on, a prolog that cannot finish must fail. slurmd then has the job requeued and the node drained.
  std::function<void()> on_fault = [] {};
  std::function<void(const Restart&)> follow = [](const Restart&) {};
};

// Drains the node, and ends the try unless a spare may stand in. If Slurm cannot be told, the plugin still keeps the
// job's tasks off this node.
// Returns whether the prolog must fail as well. That drain is Slurm's, so it is kept for a fault.
bool act_before_job(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, const PrologHooks& hooks);

// The prolog's record of the try that has just ended. The Epilog also runs where no prolog did, and after a requeue,
// when Slurm's restart count has moved on.
std::optional<Record> prolog_to_follow(const Config& config, std::uint32_t job);
// Nothing, if the prolog ran no passive check that is worth repeating. `only` names one of them.
std::optional<Record> check_after_job(const Config& config, const Record& prolog, Stage stage = Stage::epilog,
                                      const std::string& only = "");

// For a node on which the watch named a straggler: measures the speed of the job's devices, and adds that to the
// epilog's record. The job's own counts prove nothing, so only this can drain the node.
void retest_straggler(const Config& config, const Record& prolog, Clock::time_point deadline,
                      std::optional<Record>& epilog);

}  // namespace sanity::engine
