#include "core/protocol/slurm_releases.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

TEST(SlurmReleases, OneBuildNamesEachReleaseWhoseInterfaceIsTheSame) {
  EXPECT_EQ(release_to_name(2205, 42), 2411);
  EXPECT_EQ(release_to_name(2205, 45), 2605);
  EXPECT_EQ(release_to_name(2605, 38), 2205);
}

TEST(SlurmReleases, AnyOtherSlurmIsLeftToRefuseThePlugin) {
  EXPECT_EQ(release_to_name(2205, 37), 2205);
  EXPECT_EQ(release_to_name(2205, 46), 2205);
  EXPECT_FALSE(plugin_serves(2205, 2611));
}

TEST(SlurmReleases, ABuildForAnUnknownReleaseServesThatAlone) {
  EXPECT_EQ(release_to_name(2611, 46), 2611);
  EXPECT_EQ(release_to_name(2611, 45), 2611);
  EXPECT_TRUE(plugin_serves(2611, 2611));
  EXPECT_FALSE(plugin_serves(2611, 2605));
}

}  // namespace
}  // namespace sanity
