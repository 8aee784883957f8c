#pragma once

#include <span>

#include "core/model/measurement.hpp"
#include "probes/workers/drill_effect.hpp"

namespace sanity {

Device describe_processor();

// The time that this thread has run for, which leaves out the turns of other processes.
double thread_seconds();

void stall(const Sabotage& sabotage);
void corrupt(const Sabotage& sabotage, std::span<float> result);

}  // namespace sanity
