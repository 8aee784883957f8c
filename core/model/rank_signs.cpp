#include "core/model/rank_signs.hpp"

namespace sanity::inline core {

SANITY_JSON_FIELDS(Stack, python, native, kernel, waits_for_gpu, missing)
SANITY_JSON_FIELDS(GpuSigns, device, clock_mhz, temperature, power_limit_watts, too_hot, braked, pcie_lanes, nvlinks_up)

}  // namespace sanity::inline core
