// The looks that sanity-checkd has taken: one passive check of the whole node, whether or not jobs are running.
#pragma once

#include "engine/node/runner.hpp"
#include "engine/verdict.hpp"

namespace sanity::engine {

struct DaemonLook {
  std::string node;
  std::string check;
  bool followed = false;  // as in Runner
};

// Drains the node for a fault that it has not acted on before, and tells or restarts the jobs that have met it.
// Slurm is not called unless there is one. Returns false if Slurm could not be told, and the look is to be repeated.
bool look_for_daemon(slurm::Scheduler& slurm, const Config& config, const DaemonLook& order,
                     const FollowRestart& follow);

// What all of the daemon's looks find now. Nothing is acted on. Throws if one of the daemon's own does not make way.
Measurements look_as_daemon(const Config& config, const std::string& node, const WaitLimit& limit);

}  // namespace sanity::engine
