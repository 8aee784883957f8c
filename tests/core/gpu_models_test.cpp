#include "core/catalogue/gpu_models.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

Device gpu(const std::string& model) {
  return {.kind = DeviceKind::cuda, .model = model};
}

TEST(Floor, ModelsAreKnownByTheNamesThatTheDriverGives) {
  for (const char* model : {"NVIDIA H100 80GB HBM3", "NVIDIA H200", "NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe",
                            "Tesla V100-SXM2-16GB"}) {
    EXPECT_GT(gemm_floor(gpu(model), {}).value_or(0), 0) << model;
  }
}

TEST(Floor, AModelMatchesByWholeWordsInAnyCase) {
  const std::vector<Floor> site = {{"z1 sxm", 50}};
  EXPECT_EQ(gemm_floor(gpu("NVIDIA Z1-80GB-SXM"), site), 50);
  EXPECT_EQ(gemm_floor(gpu("NVIDIA GZ1 SXM"), site), std::nullopt);
  EXPECT_EQ(gemm_floor(gpu("NVIDIA Z1 PCIe"), site), std::nullopt);
}

TEST(Floor, TheSitesFirstMatchWinsAndZeroSwitchesItOff) {
  EXPECT_EQ(gemm_floor(gpu("NVIDIA H200"), {{"H200", 1}, {"NVIDIA", 2}}), 1);
  EXPECT_EQ(gemm_floor(gpu("NVIDIA H200"), {{"H200", 0}}), std::nullopt);
}

TEST(Floor, CpuStandsForEveryCpuAndNoGpu) {
  const Device epyc{.kind = DeviceKind::cpu, .model = "AMD EPYC 9654"};
  EXPECT_EQ(gemm_floor(epyc, {}), std::nullopt);
  EXPECT_EQ(gemm_floor(epyc, {{"CPU", 0.5}}), 0.5);
  EXPECT_EQ(gemm_floor(gpu("NVIDIA Z1"), {{"CPU", 0.5}}), std::nullopt);
}

}  // namespace
}  // namespace sanity
