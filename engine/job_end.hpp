// The epilog's part in a verdict: for srun and salloc jobs, and for a try that Slurm ended by itself.
#pragma once

#include "base/file_lock.hpp"
#include "engine/verdict.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// `status` is the job's, as slurmd has it. It calls Slurm only on the job's first and last node. Throws Error.
void look_into_end(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, int status,
                   const FollowRestart& follow);

// Keeps this node in the job while root is testing it, or may be about to. No test begins while the lock is held.
FileLock await_postmortem(const Config& config, const store::RunningJob& here, int status);

}  // namespace sanity::engine
