// Drains nodes, within the brake.
#pragma once

#include <string>
#include <vector>

#include "core/policy/decision.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

struct DrainResult {
  std::vector<std::string> drained;
  std::vector<std::string> already_out;  // their reasons stay as they are
  std::vector<std::string> spared;       // by the brake
  bool drained_by_us_before = false;     // some of those that were out already
};

// Drains as many of the nodes as the brake allows, however many others are doing the same. `crowd` is how many of
// those there may be at this moment. Throws Error.
DrainResult drain_nodes(slurm::Scheduler& slurm, const Config& config, std::time_t released_at,
                        std::vector<Drain> drains, std::size_t crowd = 1);

// For a drain that Slurm is about to make on our behalf: counts it, unless the brake is known to have tripped.
bool brake_allows(const Config& config, std::time_t released_at, const std::string& node);

}  // namespace sanity::engine
