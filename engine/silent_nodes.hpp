// Nodes that stop answering under a job: telling them from those whose daemon has died, draining them, and resuming
// those that were only cut off.
#pragma once

#include "engine/verdict.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// Those of the suspects that neither we nor another of the job's nodes can reach. Throws Error if the controller cannot
// be reached either, since the trouble may then be ours.
Names find_dead_nodes(slurm::Scheduler& slurm, const Config& config, const Names& suspects, const Names& job_nodes);

// The daemon no longer hears from that of another of the job's nodes. Returns whether the node is dead. Throws Error.
bool look_into_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here,
                       const std::string& silent, const FollowRestart& follow);

// A node that was silent answers again. Of it and those that were drained with it, resumes each that has not rebooted
// and passes the daemon's looks, since only the network was away. Throws Error.
void take_back_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here);

// The brief reason that a crowd shares is the same as for any other fault of the check `host`.
bool is_drained_for_silence(const NodeState& state);

// Of this node: we drained it for its silence, and it has not rebooted since before that.
bool was_only_cut_off(const Config& config, const NodeState& state);

}  // namespace sanity::engine
