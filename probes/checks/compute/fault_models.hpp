// The set of fault models by which the checks are measured. The drill `fault-model` plants one of them.
#pragma once

#include <span>

#include "kernels/fault_model.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

std::span<const kernels::FaultModel> fault_models();

// The drill's seed is the model's number, and wraps around. It is inactive unless the drill was ordered.
kernels::PlantedFault take_fault_model(Probe& probe, int position);

}  // namespace sanity::probes
