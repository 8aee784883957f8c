// Acts for the watch of a running job: tells its owner, and ends a try that hangs.
#pragma once

#include "core/protocol/watch_message.hpp"
#include "slurm/scheduler.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// On the batch host. It kills only the script, and the postmortem that follows tests the nodes and restarts the job.
// Throws Error.
Delivery deliver(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, WatchMessage message);

}  // namespace sanity::engine
