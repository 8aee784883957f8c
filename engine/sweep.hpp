// The idle sweep: root checks a node that has no job, and gives way to one that arrives.
#pragma once

#include "engine/retest.hpp"

namespace sanity::engine {

// Runs node checks on all of this node's devices.
using MeasureHere =
    std::function<Measurements(const std::vector<std::string>& checks, const Settings& seeds, const WaitLimit& limit)>;

// A node that is in service is drained if it fails. One that we drained is resumed if it passes, where the site allows
// that or the node was only cut off. Where the site allows remedies, a process that outlives the sweep does both.
void sweep(slurm::Scheduler& slurm, const Config& config, const std::string& node, Clock::time_point deadline,
           const MeasureHere& measure_here);

// The same for the daemon, which knows by itself that the node has no job. It asks Slurm only if a check fails, if the
// node is a suspect or may be drained, or if a job that has no step here is on its list.
void sweep_quietly(slurm::Scheduler& slurm, const Config& config, const std::string& node, Clock::time_point deadline,
                   const MeasureHere& measure_here);

}  // namespace sanity::engine
