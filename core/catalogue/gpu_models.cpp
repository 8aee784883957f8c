#include "core/catalogue/gpu_models.hpp"

#include <algorithm>
#include <array>

namespace sanity::inline core {
namespace {

// The two measured models get about three quarters of their measured rate. The others get 40 to 55% of their
// datasheet's dense rate, the less the tighter their power budget. Peers catch what a floor this low lets through.
const std::vector<Floor>& built_in_floors() {
  static const std::vector<Floor> floors = {
      {"V100 SXM2", 60}, {"A100 SXM4", 170}, {"A100 PCIe", 140}, {"H100 PCIe", 300}, {"H100 80GB HBM3", 540},
      {"H200 NVL", 0},   {"H200", 540},      {"L40S", 140},      {"B200", 950},      {"GB200", 1000},
  };
  return floors;
}

struct ModelBandwidths {
  std::string_view model;
  BandwidthFloors floors;
};

// Memory: 60% of the rate of the two measured models, and about half of the others' datasheet. NVSwitch: 40% of the
// published bus bandwidth of a ring, which one copy exceeds.
constexpr auto bandwidths = std::to_array<ModelBandwidths>({
    {"V100 SXM2", {450, 0}},
    {"A100 SXM4", {780, 90}},
    {"A100 PCIe", {780, 0}},
    {"H100 PCIe", {950, 0}},
    {"H100 80GB HBM3", {1850, 150}},
    {"H200 NVL", {2000, 0}},
    {"H200", {2550, 150}},
    {"L40S", {350, 0}},
    {"B200", {3600, 270}},
    {"GB200", {3600, 270}},
});

// Whole words, so that a GH200 is not taken for an H200.
bool describes(std::string_view model, const Device& device) {
  if (device.kind == DeviceKind::cpu && lower(trim(model)) == "cpu") return true;
  const auto name = split(lower(device.model), " -_");
  return std::ranges::all_of(split(lower(model), " -_"),
                             [&](const std::string& word) { return std::ranges::count(name, word) > 0; });
}

}  // namespace

std::optional<double> gemm_floor(const Device& device, const std::vector<Floor>& site_floors) {
  for (const auto* floors : {&site_floors, &built_in_floors()}) {
    for (const Floor& floor : *floors) {
      if (describes(floor.model, device)) return floor.tflops > 0 ? std::optional(floor.tflops) : std::nullopt;
    }
  }
  return std::nullopt;
}

BandwidthFloors bandwidth_floors(const Device& device) {
  for (const auto& [model, floors] : bandwidths) {
    if (describes(model, device)) return floors;
  }
  return {};
}

}  // namespace sanity::inline core
