// This node's name and its kind of device.
#pragma once

#include "core/protocol/work.hpp"

namespace sanity::probes {

// Outside a job: all of the node's GPUs, and the CPU only if it has none.
Selection all_devices(const fs::path& sysroot);

// SLURMD_NODENAME, or the host's short name.
std::string own_node_name();

}  // namespace sanity::probes
