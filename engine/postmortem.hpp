// Root looks for the cause of a job's failure, while the job still has its nodes.
#pragma once

#include "engine/verdict.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// From the batch step, whose script has ended with that wait status. Slurm counts the job as running until this
// returns. It does nothing if the job was cancelled or requeued, and gives up if that happens meanwhile.
// `still_runs` is called whenever Slurm has said that neither has happened.
void examine_after_script(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, int status,
                          const FollowRestart& follow, const std::function<void()>& still_runs);

// From the epilog of the first node of an srun or salloc job that has failed. The other nodes' epilogs wait.
void examine_after_command(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, Job job,
                           int status);

}  // namespace sanity::engine
