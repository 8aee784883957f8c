// megatron or resnet, on all of the team's GPUs.
#pragma once

#include "probes/devices/cuda/communicators.hpp"

namespace sanity::probes {

void check_model(Probe& probe, Group& team, Communicators& communicators);

}  // namespace sanity::probes
