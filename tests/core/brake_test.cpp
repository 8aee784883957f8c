#include "core/policy/brake.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

constexpr std::time_t now = 1'000'000;
constexpr std::time_t just_now = now - 60;
constexpr std::time_t yesterday = now - 86'400;

int allowed(int nodes, int out, std::time_t since, const std::string& reason = "sanity: gemm gpu0 slow") {
  NodeStates states;
  for (int i = 0; i < nodes; ++i)
    states["n" + std::to_string(i)] = i < out ? NodeState{true, reason, since} : NodeState{};
  return load_on({}, states, now).headroom;
}

TEST(Brake, LimitsTheDrainsWithinItsWindow) {
  EXPECT_EQ(allowed(1000, 0, just_now), 16);
  EXPECT_EQ(allowed(1000, 15, just_now), 1);
  EXPECT_EQ(allowed(1000, 20, just_now), -4);
}

TEST(Brake, OlderDrainsCountOnlyTowardsTheShareOfTheCluster) {
  EXPECT_EQ(allowed(1000, 20, yesterday), 16);
  EXPECT_EQ(allowed(1000, 97, yesterday), 3);
  EXPECT_EQ(allowed(1000, 100, yesterday), 0);
}

TEST(Brake, OnASmallClusterTheCountAppliesAndNotTheShare) {
  EXPECT_EQ(allowed(20, 5, yesterday), 11);
}

TEST(Brake, AReleaseEmptiesTheWindowButNotTheTotal) {
  const BrakeLoad load = load_on({}, {{"n1", {true, "sanity: gemm slow", just_now}}}, now, now);
  EXPECT_EQ(std::pair(load.recent, load.total), std::pair(0, 1));
}

TEST(Brake, AnEditedReasonCountsByItsOwnTimeOnlyWhereThereIsNoLog) {
  const std::string ours = "sanity: gemm gpu0 hung in product 3 (job 7)";
  for (const std::string& reason : {"INC42 " + ours, ours + " : reboot issued", with_wrong_result_since(ours)}) {
    const NodeStates states = {{"n1", {true, reason, just_now}}};
    EXPECT_EQ(load_on({}, states, now, 0, {{yesterday, "n1"}}).recent, 0) << reason;
    EXPECT_EQ(load_on({}, states, now, 0, {{just_now, "n1"}}).recent, 1) << reason;
    EXPECT_EQ(load_on({}, states, now).recent, 1) << reason;
  }
}

TEST(Brake, OtherPeoplesDrainsDoNotCount) {
  EXPECT_EQ(allowed(1000, 500, just_now, "maintenance"), 16);
}

}  // namespace
}  // namespace sanity
