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

// GPUs differ from each other far more than one does from run to run, and no retest evens that out. With gemm's 8%
// this makes 14%, the widest gap at which benchmarks/simulation.py still drains 99.9% of the GPUs that are 20% slow.
// A CPU's tolerance is already wider than any such spread.
double leeway_for(const Check& check, const Device& device) {
  if (!is_gpu(device.kind) || !check.figure.speed.drains) return 0;
  // A model has no baseline to agree. Its tolerance is 2 points wider, so its peers convict at the same gap as gemm's.
  return check.kind == CheckKind::model ? 0.04 : 0.06;
}

}  // namespace

SpeedLimits speed_limits(const Measurement& measurement, const Thresholds& thresholds) {
  const Check& check = find_check(measurement.check);
  const SpeedRule& rule = check.figure.speed;
  // Without a switch, the rate depends on which GPUs the job was given: some pairs have twice the links of others.
  if (rule.floor == FloorKind::nvswitch && measurement.transport != Transport::nvswitch)
    return {.tolerance = 0.6, .drains = false};
  const double site =
      is_gpu(measurement.device.kind) ? thresholds.gpu_tolerance_percent : thresholds.cpu_tolerance_percent;
  return {rule.floor_scale * unscaled_floor(rule.floor, measurement, thresholds),
          std::max(rule.tolerance, rule.over_site ? site / 100 + *rule.over_site : 0), rule.drains,
          leeway_for(check, measurement.device)};
}

}  // namespace sanity::inline core
