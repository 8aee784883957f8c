#pragma once

#include <span>

#include "core/measurement.hpp"
#include "probes/worker/sabotage.hpp"

namespace sanity {

Device describe_processor();

// The time that this thread has run for, which leaves out the turns of other processes.
double thread_seconds();

void stall(const Sabotage& sabotage);
void corrupt(const Sabotage& sabotage, std::span<float> result);

}  // namespace sanity
