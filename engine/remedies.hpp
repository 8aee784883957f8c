// Carries out what the driver asks for on this node, which we have drained, and returns the node to service.
#pragma once

#include "engine/sweep.hpp"

namespace sanity::engine {

// The longest that one call of `tend_drained_node` may take. That is more than Slurm gives a sweep.
std::chrono::seconds longest_remedy(const Config& config, const std::string& node);

// Takes the next step that is due: a reset and its retest, a reboot, or the retest after one. All that it must remember
// is in shared_dir, so that each sweep goes on where the last has stopped. Returns false if no remedy is due or under
// way. The caller holds the sweep's lock. Throws std::runtime_error.
bool tend_drained_node(slurm::Scheduler& slurm, const Config& config, const std::string& node, const WaitLimit& limit,
                       const MeasureHere& measure_here);

}  // namespace sanity::engine
