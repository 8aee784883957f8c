// Which ranks are named as stragglers, what they are said to cost, and whose fault it is.
#include "core/watch/stragglers.hpp"

#include <gmock/gmock.h>

#include "tests/support/chance.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Sixteen ranks work for about a second, and then all wait for the last.
struct Stragglers : testing::Test {
  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      std::vector<double> work = pace;
      for (double& seconds : work) seconds *= std::exp(jitter * chance.normal());
      const double end = std::ranges::max(work) + transfer;
      now += end;
      ++index;
      for (std::uint32_t rank = 0; rank < work.size(); ++rank) {
        const auto own = static_cast<float>(work[rank]);
        finder.hear({rank, 1}, {rank < ranks_of_first_role ? 1U : 2U, index, static_cast<float>(end) - own, own, own},
                    now);
      }
      finder.judge(now);
    }
  }

  std::vector<std::uint32_t> named() const {
    std::vector<std::uint32_t> ranks;
    for (const auto& [id, straggler] : finder.stragglers()) ranks.push_back(id.node);
    return ranks;
  }

  StragglerFinder finder{1};
  std::vector<double> pace = std::vector<double>(16, 1);
  std::uint32_t ranks_of_first_role = 16;
  double jitter = 0.005;
  double transfer = 0.1;
  Chance chance{1};
  std::uint64_t index = 0;
  double now = 0;
};

TEST_F(Stragglers, OneThatIsSlowFromTheStartIsNamedAndThenCleared) {
  pace[3] = 1.05;
  run(18);
  ASSERT_THAT(named(), ElementsAre(3));
  EXPECT_NEAR(finder.stragglers().begin()->second.slower, 0.05, 0.005);
  pace[3] = 1;
  run(18);
  EXPECT_THAT(named(), IsEmpty());
}

TEST_F(Stragglers, AFastGpuThatSlowsDownIsNamedByItsOwnPast) {
  pace[3] = 0.977;
  pace[4] = 1.025;
  run(100);
  pace[3] = pace[4];
  run(18);
  EXPECT_THAT(named(), ElementsAre(3));
}

TEST_F(Stragglers, TheCostIsWhatTheNextSlowestWouldNotLoseToo) {
  jitter = 0;
  pace[3] = 1.1;
  pace[4] = 1.02;
  run(100);
  ASSERT_THAT(named(), ElementsAre(3));
  EXPECT_NEAR(finder.stragglers().begin()->second.cost, 0.08 / 1.2, 0.002);
  EXPECT_NEAR(finder.stragglers().begin()->second.lost_seconds, 8, 0.5);
}

TEST_F(Stragglers, TwoThatAreAsSlowDoNotExcuseEachOther) {
  pace[3] = pace[4] = 1.1;
  run(40);
  ASSERT_THAT(named(), ElementsAre(3, 4));
  for (const auto& [id, straggler] : finder.stragglers()) EXPECT_NEAR(straggler.cost, 0.08, 0.01);
}

TEST_F(Stragglers, AStallNowAndThenAndAChangeOfEveryonesPaceNameNobody) {
  for (int round = 0; round < 10; ++round) {
    const double own = std::exchange(pace[3], 30);
    run(1);
    std::ranges::fill(pace, own * 1.1);
    run(9);
    EXPECT_THAT(named(), IsEmpty());
  }
}

TEST_F(Stragglers, UnevenBatchesNameNobodyButALastingSlownessShowsThroughThem) {
  jitter = 0.1;
  pace[3] = 1.1;
  for (int step = 0; step < 600; ++step) {
    run(1);
    ASSERT_THAT(named(), testing::IsSubsetOf({3}));
  }
  EXPECT_THAT(named(), ElementsAre(3));
}

TEST_F(Stragglers, OfTwoRanksWithUnevenBatchesNeitherIsNamed) {
  jitter = 0.1;
  pace.resize(2);
  for (int step = 0; step < 2000; ++step) {
    run(1);
    ASSERT_THAT(named(), IsEmpty());
  }
}

TEST_F(Stragglers, WhereGpusDifferWidelyOnlyOneThatSlowsDownIsNamed) {
  ranks_of_first_role = 200;
  pace.resize(ranks_of_first_role);
  for (double& own : pace) own = 1 + 0.015 * chance.normal();
  pace[3] = 1;
  pace[4] = 1.04;
  run(40);
  pace[3] = 1.05;
  run(18);
  EXPECT_THAT(named(), ElementsAre(3));
}

TEST_F(Stragglers, OneSlowNodeOfTwoIsNamed) {
  std::fill_n(pace.begin(), 8, 1.07);
  run(18);
  EXPECT_THAT(named(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST_F(Stragglers, RanksAreComparedOnlyWithinTheirRole) {
  ranks_of_first_role = 4;
  std::fill_n(pace.begin(), 4, 1.5);
  pace[9] = 1.1;
  run(20);
  EXPECT_THAT(named(), ElementsAre(9));
}

TEST_F(Stragglers, TimesThatAreNoNumbersAreLeftOut) {
  pace[3] = 1.05;
  for (int step = 0; step < 20; ++step) {
    finder.hear({16, 1}, {1, index + 1, 0, 1, NAN}, now + 1);
    finder.hear({17, 1}, {1, index + 1, 0, INFINITY, INFINITY}, now + 1);
    run(1);
  }
  EXPECT_THAT(named(), ElementsAre(3));
}

TEST_F(Stragglers, OneThatMakesNoMoreStepsIsForgotten) {
  pace[3] = 1.05;
  run(20);
  finder.tidy(now + 300);
  EXPECT_THAT(named(), ElementsAre(3));
  finder.tidy(now + 700);
  EXPECT_THAT(named(), IsEmpty());
}

TEST_F(Stragglers, ASlowLinkLengthensAllKernelsAndNamesNoRank) {
  run(20);
  EXPECT_EQ(finder.network_slowdown(), 0);
  transfer = 0.4;
  run(20);
  EXPECT_NEAR(finder.network_slowdown(), 4, 0.01);
  EXPECT_THAT(named(), IsEmpty());
}

TEST(StragglersCause, IsTheHardwareOnlyIfItsGpuShowsSomething) {
  GpuSigns usual;
  usual.device = "gpu0";
  usual.clock_mhz = 1800;
  usual.pcie_lanes = 16;
  const auto cause_with = [&](auto GpuSigns::* sign, auto value) {
    GpuSigns own = usual;
    own.*sign = value;
    return blame_straggler(own, usual).cause;
  };
  EXPECT_EQ(cause_with(&GpuSigns::clock_mhz, 1700), StragglerCause::job);
  EXPECT_EQ(cause_with(&GpuSigns::clock_mhz, 1200), StragglerCause::hardware);
  EXPECT_EQ(cause_with(&GpuSigns::too_hot, true), StragglerCause::hardware);
  EXPECT_EQ(cause_with(&GpuSigns::pcie_lanes, 8), StragglerCause::hardware);
  EXPECT_EQ(blame_straggler({}, usual).cause, StragglerCause::unknown);
}

}  // namespace
}  // namespace sanity
