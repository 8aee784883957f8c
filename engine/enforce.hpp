// Acting on root's findings. Everything here throws Error if the controller stays out of reach.
#pragma once

#include "core/model/record.hpp"
#include "core/policy/decision.hpp"
#include "engine/restart.hpp"
#include "report/summary.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

struct Enforcement {
  Decision decision;
  Lines lines;  // for the job's owner
};

// Decides on the record's findings, drains the nodes, and notes the action in the record and in the job's AdminComment.
// Ending the try is left to the caller, who may first have to tell the job's owner.
Enforcement enforce(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, Job job);

// The same for checks that a step asked for in the middle of its job. The job goes on whatever they find, and the
// record says so. The decision's action is that of the step: it ran, or is to be stopped.
Enforcement enforce_on_step(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, Job job);

// Requeues, holds or cancels the job. If another node has requeued it already, what that left undone is done.
// The caller must have a Restart followed.
[[nodiscard]] std::optional<Restart> end_try(slurm::Scheduler& slurm, const Decision& decision, const Job& job,
                                             int restart);

// For findings on nodes that the job can do without: drains them, and leaves the job alone.
void enforce_on_spares(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record, const Job& job);

// For a failure that Slurm could not be told of. The job cannot be requeued, but its tasks can still be kept back.
void stop_without_slurm(const Plan& plan, Record& record, const std::exception& error);

// For findings after a job's script has started: drains, and leaves the job alone. If that only observed, the plan says
// so. Returns false if Slurm did not take a drain that was due.
bool enforce_on_nodes(slurm::Scheduler& slurm, const Config& config, Plan& plan, Record& record,
                      std::size_t node_count);

// Whether such findings let the job be requeued, and if so, the requeue. It may be running, or have ended.
Decision decide_restart(slurm::Scheduler& slurm, Plan plan, const Record& record, const Job& job);
[[nodiscard]] std::optional<Restart> restart_after_script(slurm::Scheduler& slurm, const Plan& plan, Decision decision,
                                                          Record& record, Job job);

// For an epilog's findings. Where the site has opted in, a job that died of the fault is requeued. `nodes` are the
// job's, as slurmd has them.
[[nodiscard]] std::optional<Restart> enforce_after_job(slurm::Scheduler& slurm, const Config& config, Plan plan,
                                                       Record& record, const Names& nodes = {});

// For the findings of a sweep or of the daemon, which are about the node as a whole.
// Returns false if Slurm did not take a drain that was due.
bool enforce_on_own_node(slurm::Scheduler& slurm, const Config& config, Record& record);

}  // namespace sanity::engine
