// Nodes that die under a job: telling them from those whose daemon has died, and what follows for the node and the job.
#pragma once

#include "engine/verdict.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// What became of a node, as FailureEvidence::lost has it.
constexpr const char* stopped_answering = "stopped answering";
constexpr const char* rebooted_under_job = "rebooted while the job ran";

// Those of the suspects that neither we nor another of the job's nodes can reach. Throws Error if the controller cannot
// be reached either, since the trouble may then be ours.
Names find_dead_nodes(slurm::Scheduler& slurm, const Config& config, const Names& suspects, const Names& job_nodes);

// The daemon no longer hears from that of another of the job's nodes. Returns whether the node is dead. Throws Error.
bool look_into_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here,
                       const std::string& silent, const FollowRestart& follow);

// That node answers again and has not rebooted, so only the network was away. Resumes it, and those that were drained
// with it and answer too. Throws Error.
void take_back_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here);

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
