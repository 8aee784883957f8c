#include "core/brake.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

constexpr std::time_t now = 1'000'000;
constexpr std::time_t just_now = now - 60;
constexpr std::time_t yesterday = now - 86'400;

std::size_t allowed(int nodes, int out, std::time_t since, const std::string& reason = "sanity: gemm gpu0 slow") {
  NodeStates states;
  for (int i = 0; i < nodes; ++i)
    states["n" + std::to_string(i)] = i < out ? NodeState{true, reason, since} : NodeState{};
  return drains_allowed(states, Brake{}, now);
}

TEST(Brake, LimitsTheDrainsWithinItsWindow) {
  EXPECT_EQ(allowed(1000, 0, just_now), 16U);
  EXPECT_EQ(allowed(1000, 15, just_now), 1U);
  EXPECT_EQ(allowed(1000, 20, just_now), 0U);
}

TEST(Brake, OlderDrainsCountOnlyTowardsTheShareOfTheCluster) {
  EXPECT_EQ(allowed(1000, 20, yesterday), 16U);
  EXPECT_EQ(allowed(1000, 97, yesterday), 3U);
  EXPECT_EQ(allowed(1000, 100, yesterday), 0U);
}

TEST(Brake, OnASmallClusterTheCountAppliesAndNotTheShare) {
  EXPECT_EQ(allowed(20, 5, yesterday), 11U);
}

TEST(Brake, OtherPeoplesDrainsDoNotCount) {
  EXPECT_EQ(allowed(1000, 500, just_now, "maintenance"), 16U);
}

}  // namespace
}  // namespace sanity
