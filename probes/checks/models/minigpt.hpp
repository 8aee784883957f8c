#pragma once

#include "probes/checks/compute/node_context.hpp"

namespace sanity::probes {

void check_minigpt(Probe& probe, Gpu& gpu, NodeContext& node_context);

}  // namespace sanity::probes
