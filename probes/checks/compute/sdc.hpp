// The two parts of the check `sdc`.
#pragma once

#include "kernels/fault_model.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {

// A few calculations on every SM, against the host's. It ends the probe.
void test_known_answers(Probe& probe, const Gpu& gpu, Seed seed, const kernels::PlantedFault& fault);
// Many of each instruction on every SM, against the other SMs'. It ends the probe only if something is amiss.
void test_instructions(Probe& probe, const Gpu& gpu, Seed seed, const kernels::PlantedFault& fault);

}  // namespace sanity::probes
