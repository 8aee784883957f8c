#include <gmock/gmock.h>

#include "tests/probes/compute/on_each_device.hpp"

namespace sanity::probes {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Gemm : public OnEachDevice {
 protected:
  Gemm() : OnEachDevice("worker") {}

  static WorkOrder order(std::vector<Drill> drills = {}) {
    return {.checks = {"gemm"}, .selection = {.kind = GetParam()}, .drills = std::move(drills)};
  }

  // Of the device that drills strike by default.
  Measurement run(const WorkOrder& work) const {
    WorkerProcess worker(program, work);
    Measurement found = worker.measurement();
    while (!worker.devices.empty() && found.device.label != worker.devices.front().label) found = worker.measurement();
    return found;
  }
};

TEST_P(Gemm, HealthyDeviceIsVerifiedAndGivesTheSameBitsEveryRun) {
  const Measurement first = run(order());
  ASSERT_EQ(first.outcome, Outcome::verified) << first.detail;
  EXPECT_EQ(first.device.kind, GetParam());
  EXPECT_NE(first.device.model, "");
  EXPECT_GT(first.figures.at("tflops_with_verifying"), 0);
  EXPECT_GE(first.figures.at("tflops"), first.figures.at("tflops_with_verifying"));
  EXPECT_EQ(first.digest.size(), 32U);
  EXPECT_EQ(first.drill, "");

  WorkOrder longer = order();
  longer.settings["gemm.extra-products"] = 71;
  const Measurement second = run(longer);
  EXPECT_EQ(second.figures.at("products"), first.figures.at("products") + 71);
  EXPECT_EQ(second.workload, first.workload);
  EXPECT_EQ(second.digest, first.digest);
}

TEST_P(Gemm, TheSeedChoosesTheDataAndLeavesTheFixedDigestAndTheWorkloadAlone) {
  WorkOrder work = order();
  work.seed = 11;
  const Measurement first = run(work);
  work.seed = 12;
  const Measurement second = run(work);
  work.settings["gemm.seed"] = 11;
  const Measurement repeated = run(work);
  EXPECT_EQ(second.seed, 12);
  EXPECT_EQ(repeated.seed, 11);
  EXPECT_NE(second.seeded_digest, first.seeded_digest);
  EXPECT_EQ(repeated.seeded_digest, first.seeded_digest);
  EXPECT_EQ(second.digest, first.digest);
  EXPECT_EQ(second.workload, first.workload);
}

TEST_P(Gemm, OneFlippedBitInOneProductIsCaught) {
  for (std::uint64_t seed = 0; seed < seeds(); ++seed) {
    const Measurement found = run(order({{.kind = "wrong-gemm", .seed = seed}}));
    EXPECT_EQ(found.outcome, Outcome::wrong) << "seed " << seed;
    EXPECT_THAT(found.detail, HasSubstr("of the same inputs differ"));
    EXPECT_EQ(found.drill, "wrong-gemm");
  }
}

TEST_P(Gemm, TheSameWrongElementInEveryProductIsNamed) {
  for (std::uint64_t seed = 0; seed < seeds(); ++seed) {
    const Measurement found = run(order({{.kind = "biased-gemm", .seed = seed}}));
    EXPECT_EQ(found.outcome, Outcome::wrong) << "seed " << seed;
    EXPECT_THAT(found.detail, ContainsRegex(R"(element \([0-9]+, [0-9]+\) is .+, not )"));
  }
}

// The drill is twenty-fold and the bar four-fold, on a clock that other processes do not advance.
TEST_P(Gemm, StolenComputeLowersTheFigureAndLeavesTheResultRight) {
  const Measurement healthy = run(order());
  const Measurement slow = run(order({{.kind = "slow-gemm", .slowdown = 20}}));
  ASSERT_EQ(slow.outcome, Outcome::verified) << slow.detail;
  EXPECT_LT(slow.figures.at("tflops"), healthy.figures.at("tflops") / 4);
  EXPECT_EQ(slow.digest, healthy.digest);
  EXPECT_EQ(slow.drill, "slow-gemm");
}

TEST_P(Gemm, HangDrillOutlastsThePatienceOnTheDeviceAndThenEnds) {
  WorkOrder work = order({{.kind = "hang-gemm"}});
  work.hang_seconds = 1;
  WorkerProcess worker(program, work);
  Measurement found = worker.measurement();
  while (found.drill.empty()) found = worker.measurement();
  EXPECT_GT(found.seconds, 3);
  EXPECT_TRUE(worker.progress.back().on_device);
  EXPECT_EQ(worker.progress.back().drill, "hang-gemm");
}

TEST_P(Gemm, DrillForAnotherDeviceDoesNothing) {
  const Measurement found = run(order({{.kind = "biased-gemm", .device = 99}}));
  EXPECT_EQ(found.outcome, Outcome::verified);
  EXPECT_EQ(found.drill, "");
}

INSTANTIATE_TEST_SUITE_P(Cpu, Gemm, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Gemm, testing::Values(DeviceKind::cuda));

}  // namespace
}  // namespace sanity::probes
