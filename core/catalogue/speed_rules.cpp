#include "core/catalogue/speed_rules.hpp"

#include <algorithm>
#include <array>

namespace sanity::inline core {
namespace {

SpeedRule gemm_rule(const Measurement& measurement, const Thresholds& thresholds) {
  const bool cpu = measurement.device.kind == DeviceKind::cpu;
  return {gemm_floor(measurement.device, thresholds.gemm_floors).value_or(0),
          (cpu ? thresholds.cpu_tolerance_percent : thresholds.gpu_tolerance_percent) / 100};
}

// At the power limit the two measured models keep 85% of their first products' rate, and GPUs differ more.
SpeedRule burn_rule(const Measurement& measurement, const Thresholds& thresholds) {
  const SpeedRule brief = gemm_rule(measurement, thresholds);
  return {0.8 * brief.floor, brief.tolerance + 0.07};
}

// Latency is the host's as much as the GPU's. The floor is 20 us.
SpeedRule launch_rule(const Measurement& /*measurement*/, const Thresholds& /*thresholds*/) {
  return {.floor = 50, .tolerance = 0.6, .drains = false};
}

// Nothing outside the GPU bears on it, but ECC costs GDDR a tenth and may be off on some peers.
SpeedRule memory_rule(const Measurement& measurement, const Thresholds& thresholds) {
  return {bandwidth_floors(measurement.device).memory, std::max(0.2, thresholds.gpu_tolerance_percent / 100)};
}

// Another job's GPU behind the same switch takes half, and so may a far socket. A degraded link drains by its own rule.
SpeedRule pcie_rule(const Measurement& measurement, const Thresholds& /*thresholds*/) {
  double line = 0;
  for (const Reading& link : measurement.readings) {
    if (!link.numbers.contains("generation") || !link.numbers.contains("width")) continue;
    line = pcie_gb_per_s(link.numbers.at("generation"), link.numbers.at("width"));
  }
  return {.floor = line / 4, .tolerance = 0.6, .drains = false};
}

// Without a switch, the rate depends on which GPUs the job was given: some pairs have twice the links of others.
SpeedRule nvlink_rule(const Measurement& measurement, const Thresholds& /*thresholds*/) {
  if (measurement.workload != "through NVSwitch") return {.tolerance = 0.6, .drains = false};
  return {.floor = bandwidth_floors(measurement.device).nvswitch, .tolerance = 0.4};
}

// Its figure is that of the GPU's fastest step by itself, on which nothing outside the GPU bears. It scatters ten
// times as much as gemm's.
SpeedRule model_rule(const Measurement& /*measurement*/, const Thresholds& thresholds) {
  return {.tolerance = thresholds.gpu_tolerance_percent / 100 + 0.02};
}

struct CheckRule {
  std::string_view check;
  SpeedRule (*make)(const Measurement&, const Thresholds&);
};

constexpr auto table = std::to_array<CheckRule>({
    {"gemm", gemm_rule},
    {"launch", launch_rule},
    {"memory", memory_rule},
    {"pcie", pcie_rule},
    {"nvlink", nvlink_rule},
    {"burn", burn_rule},
    {"minigpt", model_rule},
    {"megatron", model_rule},
    {"resnet", model_rule},
});

}  // namespace

SpeedRule speed_rule(const Measurement& measurement, const Thresholds& thresholds) {
  const auto* rule = std::ranges::find(table, measurement.check, &CheckRule::check);
  if (rule != table.end()) return rule->make(measurement, thresholds);
  return {.tolerance = measurement.device.kind == DeviceKind::cpu ? 0.8 : 0.25, .drains = false};
}

}  // namespace sanity::inline core
