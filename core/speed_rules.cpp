#include "core/speed_rules.hpp"

namespace sanity {

SpeedRule speed_rule(const Measurement& measurement, const Thresholds& thresholds) {
  const bool cpu = measurement.device.kind == DeviceKind::cpu;
  if (measurement.check == "gemm") {
    return {gemm_floor(measurement.device, thresholds.gemm_floors).value_or(0),
            (cpu ? thresholds.cpu_tolerance_percent : thresholds.gpu_tolerance_percent) / 100};
  }
  return {.tolerance = cpu ? 0.8 : 0.25, .drains = false};
}

}  // namespace sanity
