// The verdict on a job whose node has died, as Slurm or the rebooted node tells it afterwards.
#pragma once

#include "engine/verdict.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// What became of a node, as FailureEvidence::lost has it, if not `stopped_answering`.
constexpr const char* rebooted_under_job = "rebooted while the job ran";

// As it was in that try. Slurm lists only the nodes that are still completing a job, and may have forgotten it.
JobContext context_of_try(const Config& config, const store::RunningJob& here, Job job);
Record record_made_here(const JobContext& context, const store::RunningJob& here);

// For a try that Slurm has ended. If one of its nodes has died, or it was preempted, gives that verdict and returns
// true. `job` has the try's nodes. Throws Error.
bool explain_end_by_slurm(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Job& job,
                          const FollowRestart& follow);

// Slurm may give a node that has rebooted straight back to the job that it has requeued. Throws Error.
void keep_job_away(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Names& crashed);

// After a boot: gives a verdict on each job that this node died under.
void report_own_crash(slurm::Scheduler& slurm, const Config& config, const std::vector<store::RunningJob>& interrupted,
                      const FollowRestart& follow);

}  // namespace sanity::engine
