#include "core/judge/speed_limits.hpp"

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {
namespace {

double pcie_line_rate(const Readings& links) {
  double rate = 0;
  for (const Reading& link : links) {
    if (link.numbers.contains("generation") && link.numbers.contains("width"))
      rate = pcie_gb_per_s(link.numbers.at("generation"), link.numbers.at("width"));
  }
  return rate;
}

double unscaled_floor(FloorKind kind, const Measurement& measurement, const Thresholds& thresholds) {
  if (kind == FloorKind::gemm) return gemm_floor(measurement.device, thresholds.gemm_floors).value_or(0);
  if (kind == FloorKind::memory) return bandwidth_floors(measurement.device).memory;
  if (kind == FloorKind::nvswitch) return bandwidth_floors(measurement.device).nvswitch;
  if (kind == FloorKind::pcie_link) return pcie_line_rate(measurement.readings);
  return kind == FloorKind::fixed ? 1 : 0;
}

}  // namespace

SpeedLimits speed_limits(const Measurement& measurement, const Thresholds& thresholds) {
  const SpeedRule& rule = find_check(measurement.check).figure.speed;
  // Without a switch, the rate depends on which GPUs the job was given: some pairs have twice the links of others.
  if (rule.floor == FloorKind::nvswitch && measurement.transport != Transport::nvswitch)
    return {.tolerance = 0.6, .drains = false};
  const double site =
      is_gpu(measurement.device.kind) ? thresholds.gpu_tolerance_percent : thresholds.cpu_tolerance_percent;
  return {rule.floor_scale * unscaled_floor(rule.floor, measurement, thresholds),
          std::max(rule.tolerance, rule.over_site ? site / 100 + *rule.over_site : 0), rule.drains};
}

}  // namespace sanity::inline core
