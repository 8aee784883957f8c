// Root tests a node that runs no job, drained or not, from anywhere in the cluster.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "core/model/record.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

enum class RetestGoal : std::uint8_t {
  test,
  resume,           // an administrator's: acknowledges held events
  resume_repaired,  // and starts new baselines
  resume_unattended,
};

struct Retest {
  Record record;        // its findings are those that concern the node
  std::string refusal;  // why it was not tested, or not resumed although that was the aim
};

// Runs the passive checks, gemm, the check that the node's drain reason names, and `more`, with the seed of any wrong
// result. A cross-node check, and one that was slow or outvoted beside its peers, runs with idle partners under a
// reservation. Throws Error.
Retest retest(slurm::Scheduler& slurm, const Config& config, const std::string& node, std::vector<std::string> more,
              RetestGoal goal, const WaitLimit& limit = {});

}  // namespace sanity::engine
