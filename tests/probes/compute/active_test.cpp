#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <iostream>

#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/devices/cuda/selection.hpp"
#include "tests/probes/compute/on_each_device.hpp"

// The checks that only a GPU can take, on one real GPU.
namespace sanity::probes {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

WorkOrder order(std::vector<std::string> checks, std::vector<Drill> drills = {}) {
  return {.checks = std::move(checks),
          .selection = {DeviceKind::cuda, GpuNumbering::pci_order, {"0"}},
          .drills = std::move(drills)};
}

class GpuChecks : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_run_on_gpu("worker-cuda")) GTEST_SKIP() << "needs a GPU and worker-cuda";
  }
};

TEST_F(GpuChecks, HealthyGpuIsVerifiedThroughout) {
  WorkOrder work = order({"launch", "memory", "pcie", "sdc", "nvlink"});
  work.settings["memory.passes"] = 2;
  WorkerProcess worker("worker-cuda", work);
  EXPECT_EQ(worker.measurement().outcome, Outcome::verified);
  const Measurement memory = worker.measurement();
  EXPECT_GE(memory.figures.at("percent_of_free"), 98);
  EXPECT_EQ(memory.figures.at("patterns"), 4);
  EXPECT_EQ(worker.measurement().outcome, Outcome::verified);
  EXPECT_THAT(worker.measurement().detail, HasSubstr("SMs gave the known answers"));
  EXPECT_EQ(worker.measurement().detail, "only one GPU is under test");
}

TEST_F(GpuChecks, WrongMemoryIsNamedAndNotBlamedOnTheNextCheck) {
  WorkerProcess worker("worker-cuda", order({"memory", "pcie"}, {{.kind = "wrong-memory", .seed = 7}}));
  const Measurement memory = worker.measurement();
  const BitFlip flip = seeded_flip(7, 64);
  EXPECT_EQ(memory.outcome, Outcome::wrong);
  EXPECT_THAT(memory.detail, HasSubstr("bit " + std::to_string(flip.bit) + " at offset 0x"));
  EXPECT_EQ(worker.measurement().detail, "not run, since memory failed");
}

TEST_F(GpuChecks, WrongCopyIsFoundAtTheVeryWordThatWasFlipped) {
  const BitFlip flip = seeded_flip(3, 64);
  std::ostringstream expected;
  expected << "copy to the GPU, bit " << flip.bit << " at offset 0x" << std::hex << flip.element * 8 % (32U << 20U);
  WorkerProcess worker("worker-cuda", order({"pcie"}, {{.kind = "wrong-pcie", .seed = 3}}));
  EXPECT_EQ(worker.measurement().detail, expected.str());
}

TEST_F(GpuChecks, WrongSmIsNamedWithItsUnit) {
  for (const auto& [seed, unit] : {std::pair(0U, "tensor cores"), std::pair(6U, "special functions")}) {
    WorkerProcess worker("worker-cuda", order({"sdc"}, {{.kind = "wrong-sdc", .seed = seed}}));
    EXPECT_THAT(worker.measurement().detail, ContainsRegex(std::string("^SM [0-9]+ in ") + unit + "$"));
  }
}

TEST_F(GpuChecks, AGpuInUseIsLeftAlone) {
  WorkOrder endless = order({"gemm"});
  endless.settings["gemm.extra-products"] = 10'000;
  WorkerProcess neighbour("worker-cuda", endless);
  neighbour.progress_in("product 1");
  const WorkOrder work = order({"launch", "memory", "pcie", "sdc", "nvlink"});
  WorkerProcess worker("worker-cuda", work);
  for (const std::string& check : work.checks) {
    EXPECT_EQ(worker.measurement().detail, "another process is using the GPU") << check;
  }
}

// One GPU plays three. For a child process, since a probe writes its progress to a fixed descriptor.
[[noreturn]] void print_links(std::vector<Drill> drills) {
  dup2(open("/dev/null", O_WRONLY), worker_event_fd);
  const WorkOrder work = order({"nvlink"}, std::move(drills));
  const std::vector<Gpu> real = select_gpus(work.selection);
  std::vector<Gpu> gpus;
  std::vector<Probe> probes;
  std::vector<GpuUnderTest> members;
  gpus.reserve(3);
  probes.reserve(3);
  for (int position = 0; position < 3; ++position) {
    const Device device{.kind = DeviceKind::cuda, .label = "gpu" + std::to_string(position)};
    members.push_back({&probes.emplace_back(work, "nvlink", device),
                       &gpus.emplace_back(0, position, device, real.front().properties())});
    gpus.back().open(probes.back());
  }
  test_links(members, [](const Gpu&, const Gpu&) { return true; });
  for (Probe& probe : probes) {
    const bool slow = probe.result.figures["gb_per_s"] < probes.front().result.figures["gb_per_s"] / 4;
    const bool verified = probe.result.outcome == Outcome::verified;
    std::cerr << (verified && slow ? "slow" : name_of(probe.result.outcome)) << ":" << probe.result.detail << ";";
  }
  std::_Exit(0);
}

TEST_F(GpuChecks, PeerCopiesAreVerifiedAndTheirDrillsCaught) {
  const auto success = testing::ExitedWithCode(0);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(print_links({}), success, "^verified:;verified:;verified:;$");
  EXPECT_EXIT(print_links({{.kind = "wrong-nvlink", .device = 1}}), success,
              "^verified:;wrong:with every peer; gpu1 to gpu0, bit [0-9]+ at offset 0x[0-9a-f]+;verified:;$");
  EXPECT_EXIT(print_links({{.kind = "slow-nvlink", .device = 2, .slowdown = 20}}), success,
              "^verified:;verified:;slow:;$");
}

}  // namespace
}  // namespace sanity::probes
