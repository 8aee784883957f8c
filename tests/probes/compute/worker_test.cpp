#include <gmock/gmock.h>

#include "tests/probes/compute/on_each_device.hpp"

namespace sanity::probes {
namespace {

using testing::HasSubstr;

WorkOrder gemm_on(GpuNumbering numbering, std::vector<std::string> ids = {}) {
  return {.checks = {"gemm"}, .selection = {DeviceKind::cuda, numbering, std::move(ids)}};
}

TEST(Worker, AFailedCheckEndsOneMeasurementAndNotTheRun) {
  WorkerProcess worker("worker-cpu", {.checks = {"nonesuch", "gemm"}});
  const Measurement first = worker.measurement();
  EXPECT_EQ(first.outcome, Outcome::checker_error);
  EXPECT_THAT(first.detail, HasSubstr("nonesuch"));
  EXPECT_EQ(worker.measurement().outcome, Outcome::verified);
  EXPECT_FALSE(worker.next());
  ASSERT_EQ(worker.devices.size(), 1U);
  EXPECT_EQ(worker.devices[0].label, "cpu");
}

TEST(Worker, TheCpuNeverStandsInForAGpu) {
  WorkerProcess worker("worker-cpu", gemm_on(GpuNumbering::visible));
  EXPECT_EQ(worker.measurement().outcome, Outcome::checker_error);
  EXPECT_TRUE(worker.devices.empty());
}

TEST(Worker, ChecksOfAGpuAreSkippedOnTheCpuWithTheReason) {
  const WorkOrder order{.checks = {"launch", "memory", "pcie", "sdc", "nvlink"}};
  WorkerProcess worker("worker-cpu", order);
  for (const std::string& check : order.checks) {
    const Measurement found = worker.measurement();
    EXPECT_EQ(found.outcome, Outcome::not_applicable) << check;
    EXPECT_THAT(found.detail, HasSubstr("GPU"));
  }
}

TEST(Worker, NoVisibleDeviceIsTheCheckersTrouble) {
  if (!std::filesystem::exists(worker_path("worker-cuda"))) GTEST_SKIP() << "needs worker-cuda";
  WorkerProcess worker("worker-cuda", gemm_on(GpuNumbering::visible), -1, {"CUDA_VISIBLE_DEVICES="});
  const Measurement found = worker.measurement();
  EXPECT_EQ(found.outcome, Outcome::checker_error);
  EXPECT_EQ(found.device.label, "");
  EXPECT_FALSE(worker.next());
}

class GpuWorker : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_run_on_gpu("worker-cuda")) GTEST_SKIP() << "needs a GPU and worker-cuda";
  }
};

TEST_F(GpuWorker, NamedSelectionOverridesTheEnvironment) {
  const auto measure = [](const WorkOrder& order) {
    return WorkerProcess("worker-cuda", order, -1, {"CUDA_VISIBLE_DEVICES="}).measurement();
  };
  const Measurement by_position = measure(gemm_on(GpuNumbering::pci_order, {"0"}));
  ASSERT_EQ(by_position.outcome, Outcome::verified) << by_position.detail;
  EXPECT_EQ(by_position.device.label, "gpu0");
  EXPECT_EQ(measure(gemm_on(GpuNumbering::uuid, {by_position.device.uuid})).device.bus_id, by_position.device.bus_id);
  EXPECT_EQ(measure(gemm_on(GpuNumbering::minor, {"250"})).outcome, Outcome::checker_error);
}

TEST_F(GpuWorker, AnotherProcessOnTheDeviceIsNoted) {
  WorkOrder endless = gemm_on(GpuNumbering::pci_order, {"0"});
  endless.settings["gemm.extra-products"] = 10'000;
  WorkerProcess neighbour("worker-cuda", endless);
  neighbour.progress_in("product 1");
  const Measurement found = WorkerProcess("worker-cuda", gemm_on(GpuNumbering::pci_order, {"0"})).measurement();
  EXPECT_EQ(found.outcome, Outcome::verified) << found.detail;
  EXPECT_TRUE(found.shared);
}

}  // namespace
}  // namespace sanity::probes
