#include <unistd.h>

#include "core/protocol/burn_settings.hpp"
#include "probes/checks/endurance/curve.hpp"
#include "tests/probes/communication/on_a_team.hpp"

namespace sanity::probes {
namespace {

using testing::HasSubstr;

class Burning : public OnATeam {
 protected:
  static WorkOrder brief_burn() {
    WorkOrder work = order({"burn"});
    work.settings = {{"burn.seconds", 1}};
    return work;
  }

  // What the device's own measurement says of a burn under this drill.
  Measurement under(const std::string& kind, int hang_seconds = 0) const {
    WorkOrder work = drilled(brief_burn(), kind);
    work.hang_seconds = hang_seconds;
    const auto found = finish(start(1, work, work)).at(0);
    EXPECT_NE(found.at(1).outcome, Outcome::verified) << "the node's view must not pass";
    EXPECT_EQ(found.at(0).drill, kind);
    return found.at(0);
  }
};

TEST_P(Burning, OneNodesWrongProductLeavesTheOthersBurning) {
  const auto found = finish(start(2, brief_burn(), drilled(brief_burn(), "wrong-gemm")));
  const Measurement& healthy = found.at(0).at(0);
  ASSERT_EQ(healthy.outcome, Outcome::verified) << healthy.detail;
  EXPECT_TRUE(healthy.own);
  EXPECT_GE(healthy.figures.at("burn_seconds"), 1);
  EXPECT_GT(healthy.figures.at("tflops"), 0);
  EXPECT_GT(healthy.figures.at("memory_gb_per_s"), 0);
  EXPECT_EQ(healthy.figures.contains("final_celsius"), on_gpu());
  EXPECT_EQ(found.at(1).at(0).outcome, Outcome::wrong);
  EXPECT_THAT(found.at(1).at(0).detail, HasSubstr("differs from the first"));
}

TEST_P(Burning, ItEndsWithSwingsUnlessTheSiteWantsNone) {
  WorkOrder swinging = brief_burn();
  swinging.settings["burn.seconds"] = 2;
  WorkOrder steady = swinging;
  steady.settings[steady_burn_setting] = 1;
  const auto found = finish(start(2, swinging, steady));
  for (const auto& node : found) {
    ASSERT_EQ(node.at(0).outcome, Outcome::verified) << node.at(0).detail;
    EXPECT_GE(node.at(0).figures.at("burn_seconds"), 2);
  }
  // Of the 26 that are planned, a busy host misses some.
  EXPECT_THAT(found.at(0).at(0).figures.at("load_swings"), testing::AllOf(testing::Gt(0), testing::Le(26)));
  EXPECT_EQ(found.at(1).at(0).figures.at("load_swings"), 0);
}

TEST_P(Burning, TheSameErrorInEveryProductIsCaught) {
  EXPECT_EQ(under("biased-gemm").outcome, Outcome::wrong);
}

TEST_P(Burning, ABitThatFlipsInMemoryIsCaught) {
  EXPECT_THAT(under("wrong-memory").detail, testing::ContainsRegex("bit [0-9]+ at offset .* in memory"));
}

TEST_P(Burning, ADeviceThatDropsOutSaysSoAtTheEndOfItsCurve) {
  WorkOrder work = drilled(brief_burn(), "biased-gemm");
  work.settings[stream_curve_setting] = 1;
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Measurement found = WorkerProcess(program, work, ends[1]).measurement();
  close(ends[1]);
  std::string line(1000, ' ');
  line.resize(std::max<ssize_t>(0, read(ends[0], line.data(), line.size())));
  close(ends[0]);

  const Measurement dropout = decode_dropout(line).value_or(Measurement());
  EXPECT_EQ(dropout.outcome, Outcome::wrong) << line;
  EXPECT_EQ(dropout.detail, found.detail);
  EXPECT_EQ(dropout.device.label, found.device.label);
}

TEST_P(Burning, ADeviceThatHangsIsNamed) {
  const Measurement found = under("hang-gemm", 2);
  EXPECT_EQ(found.outcome, Outcome::hung);
  EXPECT_EQ(found.device.label, on_gpu() ? "gpu0" : "cpu");
}

INSTANTIATE_TEST_SUITE_P(Cpu, Burning, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Burning, testing::Values(DeviceKind::cuda));

}  // namespace
}  // namespace sanity::probes
