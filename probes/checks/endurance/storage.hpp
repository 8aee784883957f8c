// A checkpoint from all of the team's nodes at once. No phase is the device's, so a stall is never a node's fault.
#pragma once

#include "probes/transport/group.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Of one node's checkpoint, as the settings have it.
struct CheckpointShape {
  std::size_t streams;
  std::size_t blocks;  // of each stream
};

CheckpointShape checkpoint_shape(const Probe& probe);

void check_storage(Probe& probe, Group& team);

}  // namespace sanity::probes
