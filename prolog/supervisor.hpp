#pragma once

#include <string>

#include "core/judge.hpp"
#include "core/work.hpp"
#include "prolog/process.hpp"

namespace sanity {

// Runs a worker, and returns a measurement for each check and device whatever becomes of it. A device that is silent
// for order.hang_seconds has hung; a worker that crashes, or is still busy at the deadline, proves nothing.
Measurements supervise(Launch launch, const WorkOrder& order, const Watch& watch);

}  // namespace sanity
