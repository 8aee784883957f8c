#include <gmock/gmock.h>

#include "tests/probes/compute/on_each_device.hpp"

namespace sanity::probes {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Corruption : public OnEachDevice {
 protected:
  Corruption() : OnEachDevice("worker") {}

  Measurement run(WorkOrder order) const {
    order.selection.kind = DeviceKind::cuda;
    WorkerProcess worker(program, order);
    Measurement found = worker.measurement();
    while (!worker.devices.empty() && found.device.label != worker.devices.front().label) found = worker.measurement();
    return found;
  }

  Measurement with_fault_model(const std::string& check, std::uint64_t number) const {
    return run({.checks = {check},
                .settings = {{seed_setting(check), 1}},
                .drills = {{.kind = "fault-model", .seed = number}}});
  }
};

TEST_P(Corruption, ARunTestsTheTypeThatLagsAndAChosenSeedTestsAll) {
  const Measurement all = run({.checks = {"gemm"}, .settings = {{"gemm.seed", 7}}});
  ASSERT_EQ(all.outcome, Outcome::verified) << all.detail;
  EXPECT_GE(all.covered.types.size(), 3U);
  EXPECT_THAT(all.covered.passed_over, testing::IsEmpty());
  WorkOrder routine{.checks = {"gemm"}, .seed = 7};
  for (const std::string& type : all.covered.types)
    routine.types_tested[all.device.uuid][type] = type == "fp64" ? 3 : 4;
  const Measurement one = run(routine);
  EXPECT_THAT(one.covered.types, testing::ElementsAre("fp64"));
  EXPECT_THAT(one.covered.algorithms, testing::IsSubsetOf(all.covered.algorithms));
  EXPECT_EQ(one.seeded_digest, all.seeded_digest);
}

TEST_P(Corruption, AWrongProductSaysWhatItFollows) {
  EXPECT_EQ(with_fault_model("gemm", 0).follows, Follows::sm);
  EXPECT_EQ(with_fault_model("gemm", 45).follows, Follows::address);
  const Measurement by_data = with_fault_model("gemm", 48);
  EXPECT_EQ(by_data.outcome, Outcome::wrong);
  EXPECT_EQ(by_data.follows, Follows::data);
  EXPECT_EQ(by_data.failed_test, "fp16");
}

TEST_P(Corruption, AWrongInstructionNamesItsSmAndValues) {
  EXPECT_THAT(with_fault_model("sdc", 27).detail, ContainsRegex("^SM [0-9]+ in fp32 fma, with .*subnormal values$"));
}

TEST_P(Corruption, ALoneGpuFindsTheSameWrongElementInEveryProductOfAModel) {
  const Measurement found = run({.checks = {"minigpt"}, .drills = {{.kind = "biased-gemm", .seed = 1}}});
  EXPECT_EQ(found.outcome, Outcome::wrong);
  EXPECT_THAT(found.detail, HasSubstr("product, uniform values: element"));
}

TEST_P(Corruption, AModelsSeedChoosesItsData) {
  const Measurement first = run({.checks = {"minigpt"}, .seed = 1});
  ASSERT_EQ(first.outcome, Outcome::verified) << first.detail;
  EXPECT_EQ(run({.checks = {"minigpt"}, .settings = {{"minigpt.seed", 1}}, .seed = 2}).digest, first.digest);
  const Measurement other = run({.checks = {"minigpt"}, .seed = 2});
  EXPECT_NE(other.digest, first.digest);
  EXPECT_NE(other.workload, first.workload);
}

INSTANTIATE_TEST_SUITE_P(Gpu, Corruption, testing::Values(DeviceKind::cuda));

}  // namespace
}  // namespace sanity::probes
