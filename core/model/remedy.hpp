// What the driver asks for in order to clear a fault.
#pragma once

#include <cstdint>

#include "base/names.hpp"

namespace sanity::inline core {

// Each does all that the ones before it do.
enum class Remedy : std::uint8_t { none, gpu_reset, reboot };
SANITY_NAMES(Remedy, "none", "gpu-reset", "reboot")

}  // namespace sanity::inline core
