#include "probes/checks/models/layout.hpp"

#include <gmock/gmock.h>

#include <set>

#include <numeric>

#include "probes/checks/models/shapes.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

Layout layout_of(int nodes, int gpus, LayoutWish wish = {}) {
  return choose_layout(std::vector(nodes, gpus), wish);
}

TEST(Layout, TensorRanksStayInANodeAndStagesAndReplicasCrossNodes) {
  EXPECT_EQ(layout_of(1, 1), (Layout{1, 1, 1}));
  EXPECT_EQ(layout_of(1, 8), (Layout{8, 1, 1}));
  EXPECT_EQ(layout_of(2, 8), (Layout{8, 2, 1}));
  EXPECT_EQ(layout_of(4, 8), (Layout{8, 2, 2}));
  EXPECT_EQ(layout_of(512, 4), (Layout{4, 4, 128}));
  EXPECT_EQ(layout_of(7, 6), (Layout{2, 3, 7}));
  EXPECT_EQ(choose_layout({8, 4, 2}, {}), (Layout{2, 1, 7}));
}

TEST(Layout, AWishIsGrantedAcrossNodesOrSaidNotToFit) {
  EXPECT_EQ(layout_of(8, 1, {2, 2}), (Layout{2, 2, 2}));
  EXPECT_EQ(layout_of(1, 8, {.pipeline = 4}), (Layout{2, 4, 1}));
  const LayoutWish wish{3, 5};
  EXPECT_EQ(describe_layout(layout_of(3, 1, wish), wish),
            "tensor 1 x pipeline 3 x data 1, as tensor 3 does not fit, as pipeline 5 does not fit");
}

void expect_usable(const Layout& layout, int ranks) {
  ASSERT_EQ(layout.ranks(), ranks);
  EXPECT_EQ(megatron_shape.heads % layout.tensor, 0);
  EXPECT_EQ(layout.rank_of(layout.seat_of(ranks - 1)), ranks - 1);
  for (int stage = 0; stage < layout.pipeline; ++stage)
    EXPECT_GE((Share{stage, layout.pipeline}.part_of(megatron_shape.layers)), 1);
}

TEST(Layout, AnyAllocationAndWishUsesEveryGpu) {
  for (int nodes = 1; nodes <= 17; ++nodes) {
    for (int gpus = 1; gpus <= 8; ++gpus) {
      for (int wish = 0; wish < 17 * 9; ++wish)
        expect_usable(layout_of(nodes, gpus, {wish / 9, wish % 9}), nodes * gpus);
    }
  }
}

// Stages that each post a send and a receive between two passes, and go on only when both are matched.
class Pipeline {
 public:
  Pipeline(int stages, int microbatches) : next_(stages), sent_(stages, true), received_(stages) {
    for (int stage = 0; stage < stages; ++stage) passes_.push_back(schedule_passes({stage, stages}, microbatches));
  }

  bool finishes() {
    for (std::size_t round = 0; round < 4 * passes_.size() * passes_[0].size(); ++round) {
      for (int stage = 0; stage < std::ssize(passes_); ++stage) advance(stage);
    }
    return std::ranges::all_of(next_, [&](std::size_t next) { return next == passes_[0].size(); });
  }

 private:
  bool exists(int stage) const { return stage >= 0 && stage < std::ssize(passes_); }

  void advance(int stage) {
    if (next_[stage] == passes_[stage].size()) return;
    const Pass pass = passes_[stage][next_[stage]];
    const int step = pass.forward ? 1 : -1;
    const int source = stage - step;
    if (!received_[stage] && exists(source) && !sent_[source] &&
        passes_[source][next_[source] - 1].forward == pass.forward) {
      EXPECT_EQ(passes_[source][next_[source] - 1].microbatch, pass.microbatch);
      sent_[source] = received_[stage] = true;
    }
    if (!sent_[stage] || (exists(source) && !received_[stage])) return;
    ++next_[stage];
    received_[stage] = false;
    sent_[stage] = !exists(stage + step);
  }

  std::vector<std::vector<Pass>> passes_;
  std::vector<std::size_t> next_;
  std::vector<bool> sent_;
  std::vector<bool> received_;
};

TEST(Schedule, NoStageWaitsForEverOrHoldsMoreThanItsSlots) {
  for (int stages = 1; stages <= 8; ++stages) {
    for (int microbatches = 1; microbatches <= 10; ++microbatches) {
      EXPECT_TRUE(Pipeline(stages, microbatches).finishes()) << stages << " stages, " << microbatches;
      int held = 0;
      for (const Pass& pass : schedule_passes({0, stages}, microbatches)) {
        held += pass.forward ? 1 : -1;
        EXPECT_THAT(held, testing::AllOf(testing::Ge(0), testing::Le(stages)));
      }
      EXPECT_EQ(held, 0);
    }
  }
}

// How many of a stage's exchanges open two of its four connections at once.
int double_openings(Share stage, int microbatches) {
  std::set<std::pair<bool, bool>> opened;  // whether it sends, and whether activations
  const auto opens = [&](bool sends, bool forward) {
    return (sends == forward ? !stage.is_last() : !stage.is_first()) && opened.emplace(sends, forward).second;
  };
  const auto passes = schedule_passes(stage, microbatches);
  int found = 0;
  for (std::size_t next = 0; next < passes.size(); ++next) {
    const bool sending = next > 0 && opens(true, passes[next - 1].forward);
    if (opens(false, passes[next].forward) && sending) ++found;
  }
  return found;
}

TEST(Schedule, WithItsLeastMicrobatchesAStageOpensOneConnectionAtATime) {
  EXPECT_EQ(double_openings({0, 2}, 1), 1);
  for (int stages = 1; stages <= 8; ++stages) {
    for (int microbatches = Layout{.pipeline = stages}.least_microbatches(); microbatches <= 10; ++microbatches) {
      for (int stage = 0; stage < stages; ++stage) EXPECT_EQ(double_openings({stage, stages}, microbatches), 0);
    }
  }
}

TEST(Shapes, AModelShrinksToTheFreeMemoryOrIsNoEvidence) {
  constexpr std::size_t gib = 1 << 30;
  EXPECT_EQ(fitted(minigpt_shape, 16 * gib).describe(), minigpt_shape.describe());
  EXPECT_LT(fitted(minigpt_shape, 7 * gib).samples, minigpt_shape.samples);
  EXPECT_LT(fitted(minigpt_shape, 4 * gib).width, minigpt_shape.width);
  EXPECT_EQ(fitted(ResnetShape(), 4 * gib).images, 32);
  EXPECT_THAT([] { fitted(megatron_shape, gib); },
              testing::Throws<ProbeFailure>(testing::Field(&ProbeFailure::outcome, Outcome::checker_error)));
}

}  // namespace
}  // namespace sanity::probes
