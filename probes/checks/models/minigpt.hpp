#pragma once

#include "probes/checks/compute/node_context.hpp"

namespace sanity {

void check_minigpt(Probe& probe, Gpu& gpu, Chassis& chassis);

}  // namespace sanity
