#pragma once

#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Its readings are a LogState of core/judge/kernel_log/sighting.hpp.
void check_kernel_log(Probe& probe, const WorkOrder& order);

}  // namespace sanity::probes
