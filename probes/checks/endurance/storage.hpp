// A checkpoint from all of the team's nodes at once. No phase is the device's, so a stall is never a node's fault.
#pragma once

#include "probes/transport/group.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

void check_storage(Probe& probe, Group& team);

}  // namespace sanity::probes
