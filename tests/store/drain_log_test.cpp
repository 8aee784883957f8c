#include "store/drain_log.hpp"

#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "tests/support/scratch.hpp"

namespace sanity::store {
namespace {

class Logging : public testing::Test {
 protected:
  std::size_t enter(std::size_t count, std::time_t time, std::time_t released_at = 0) const {
    return log.enter(std::vector<std::string>(count, "n1"), brake, time, released_at).size();
  }

  static constexpr std::time_t noon = 1'000'000;
  Scratch shared;
  DrainLog log{shared.path()};
  Brake brake;
};

TEST_F(Logging, AThousandThatComeAtOnceFillTheWindowExactly) {
  std::atomic<std::size_t> entered = 0;
  {
    std::vector<std::jthread> nodes(50);
    for (auto& node : nodes) {
      node = std::jthread([&] {
        for (int i = 0; i < 20; ++i) entered += enter(1, noon);
      });
    }
  }
  EXPECT_EQ(entered, 16U);
  EXPECT_EQ(load_on(brake, {}, noon, 0, log.read()).recent, 16);
}

TEST_F(Logging, RoomComesWithTimeWithAReleaseAndWithAWithdrawal) {
  EXPECT_EQ(enter(20, noon), 16U);
  log.withdraw("3");
  EXPECT_EQ(enter(20, noon + 1), 1U);
  EXPECT_EQ(enter(20, noon + 3, noon + 2), 16U);
  EXPECT_EQ(enter(20, noon + 700), 16U);
}

TEST_F(Logging, OldEntriesGoAndAClockFarAheadHoldsNothing) {
  enter(16, noon + 86'400);
  EXPECT_EQ(enter(1, noon), 1U);
  enter(1, noon + 400'000);
  EXPECT_EQ(log.read().size(), 17U);
  EXPECT_EQ(enter(20, noon + 1), 15U);
}

TEST_F(Logging, ADrainThatSlurmStillShowsCountsOnce) {
  enter(1, noon);
  const NodeState drained{true, "sanity: gemm slow", noon};
  EXPECT_EQ(load_on(brake, {{"n1", drained}, {"n2", drained}}, noon, 0, log.read()).recent, 2);
}

}  // namespace
}  // namespace sanity::store
