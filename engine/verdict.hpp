// Gives the verdict on a failed job: drains, tells the owner and Slurm, and restarts the job if it asked for that.
#pragma once

#include "core/judge/job_failure.hpp"
#include "engine/job_context.hpp"
#include "engine/restart.hpp"

namespace sanity::engine {

using FollowRestart = std::function<void(const Restart&)>;

// The record has root's measurements, and the context's job is as it was in the try that failed. Returns the record
// as it was stored. No trouble with Slurm loses the verdict.
Record give_verdict(slurm::Scheduler& slurm, JobContext context, Record record, const FailureEvidence& evidence,
                    const FollowRestart& follow);

// For a fault under a job that may live on. It gets a verdict only if it asked to be restarted, and can be. Otherwise
// its owner is warned. The nodes have been drained, as the record says. Returns whether it was requeued.
bool restart_or_warn(slurm::Scheduler& slurm, const JobContext& context, Record record, const FailureEvidence& evidence,
                     const FollowRestart& follow);

}  // namespace sanity::engine
