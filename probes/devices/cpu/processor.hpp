// The CPU as a device under test.
#pragma once

#include <span>

#include "core/model/measurement.hpp"
#include "probes/workers/drill_effect.hpp"

namespace sanity::probes {

Device describe_processor();

// The time that this thread has run for, which leaves out the turns of other processes.
double thread_seconds();

void stall(const DrillEffect& effect);
void corrupt(const DrillEffect& effect, std::span<float> result);

}  // namespace sanity::probes
