#include <iostream>

#include "tests/probes/communication/on_a_team.hpp"

namespace sanity::probes {
namespace {

// Each node sends its GPU's own measurement, and then its view.
class Megatron : public OnATeam {
 protected:
  static WorkOrder laid_out(int tensor, int pipeline, int microbatches) {
    WorkOrder work = order({"megatron"});
    work.settings = {{"megatron.tensor", tensor},
                     {"megatron.pipeline", pipeline},
                     {"megatron.microbatches", microbatches},
                     {"megatron.samples", 4},
                     {"megatron.steps", 4}};
    return work;
  }

  Measurement view_of(int nodes, const WorkOrder& work) const {
    const auto found = finish(start(nodes, work, work));
    for (const auto& node : found) {
      for (const Measurement& measurement : node)
        EXPECT_EQ(measurement.outcome, Outcome::verified) << measurement.detail;
      EXPECT_EQ(node.at(0).digest, found.at(0).at(0).digest);
      EXPECT_FALSE(node.back().figures.contains("unrepeatable_sums"));
    }
    return found.at(0).back();
  }
};

// tests/e2e/test_models.py tries each direction by itself.
TEST_P(Megatron, SplitInAllThreeDirectionsItGivesTheLossOfASingleRank) {
  const Measurement single = view_of(1, laid_out(1, 1, 4));
  const Measurement split = view_of(8, laid_out(2, 2, 2));
  EXPECT_THAT(split.detail, testing::EndsWith("tensor 2 x pipeline 2 x data 2"));
  for (const std::string key : {"loss_1", "loss_2", "loss_3", "loss_4"})
    EXPECT_NEAR(split.figures.at(key) / single.figures.at(key), 1, 0.002) << key;
  std::cout << single.detail << '\n' << split.detail << '\n';
}

TEST_P(Megatron, AFlippedBitIsLaidAtTheDoorOfItsGpuAlone) {
  const WorkOrder work = laid_out(1, 1, 1);
  const auto found = finish(start(2, work, drilled(work, "wrong-gradient", 7)));
  EXPECT_EQ(found.at(0).at(0).outcome, Outcome::verified);
  EXPECT_EQ(found.at(1).at(0).outcome, Outcome::wrong);
}

using LoneResnet = OnATeam;

TEST_P(LoneResnet, FindsTheSameWrongElementInEveryConvolution) {
  const WorkOrder work = drilled(order({"resnet"}), "biased-convolution", 1);
  const Measurement found = finish(start(1, work, work)).at(0).at(0);
  EXPECT_EQ(found.outcome, Outcome::wrong);
  EXPECT_THAT(found.detail, testing::ContainsRegex("convolution from .* element"));
}

INSTANTIATE_TEST_SUITE_P(Gpu, Megatron, testing::Values(DeviceKind::cuda));
INSTANTIATE_TEST_SUITE_P(Gpu, LoneResnet, testing::Values(DeviceKind::cuda));

}  // namespace
}  // namespace sanity::probes
