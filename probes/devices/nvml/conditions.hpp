// What, besides its health, can make a GPU slow.
#pragma once

#include <string>
#include <vector>

namespace sanity::probes::nvml {

// Processes are counted, not named: NVML's pids may belong to another namespace than ours.
unsigned count_processes(const std::string& bus_id);

// Settings that depart from the model's defaults. Throttling at the default power limit is healthy, and is not one.
std::vector<std::string> read_limits(const std::string& bus_id);

}  // namespace sanity::probes::nvml
