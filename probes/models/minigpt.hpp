#pragma once

#include "probes/compute/chassis.hpp"

namespace sanity {

void check_minigpt(Probe& probe, Gpu& gpu, Chassis& chassis);

}  // namespace sanity
