#include "core/policy/restart_log.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

TEST(RestartLog, EntriesFollowTheSitesOwnText) {
  RestartLog restart_log = parse_restart_log(R"({"lab": [7]})");
  restart_log.record({0, JobAction::requeued, "n2: gemm gpu3 slow"});
  EXPECT_EQ(format_restart_log(restart_log), R"({"lab": [7]} [sanity#0 requeued n2: gemm gpu3 slow])");
}

TEST(RestartLog, TextThatTheSiteAddsLaterIsKept) {
  EXPECT_EQ(format_restart_log(parse_restart_log("paid [sanity#0 requeued n2] urgent")),
            "paid urgent [sanity#0 requeued n2]");
}

TEST(RestartLog, WhatOnlyLooksLikeAnEntryIsSiteText) {
  for (const char* comment : {"[sanity#x requeued]", "[sanity#1 exploded]", "[sanity#1 requeued n2", "[sanity#"}) {
    const RestartLog restart_log = parse_restart_log(comment);
    EXPECT_TRUE(restart_log.entries.empty()) << comment;
    EXPECT_EQ(restart_log.site_text, comment);
  }
}

TEST(RestartLog, NodesThatFailInOneTryShareAnEntryAndTheHarsherAction) {
  RestartLog restart_log;
  restart_log.record({3, JobAction::requeued, "n1: hung"});
  restart_log.record({3, JobAction::stopped, "n2: slow"});
  restart_log.record({3, JobAction::requeued, "n1: hung"});
  EXPECT_EQ(format_restart_log(restart_log), "[sanity#3 stopped n1: hung; n2: slow]");
}

TEST(RestartLog, OnlyOurEarlierRequeuesCountAsRestarts) {
  const RestartLog restart_log =
      parse_restart_log("[sanity#0 requeued] [sanity#2 ran] [sanity#5 requeued] [sanity#9 requeued]");
  EXPECT_EQ(restart_log.restarts_before(0).size(), 0U);
  EXPECT_EQ(restart_log.restarts_before(9).size(), 2U);
}

TEST(RestartLog, AReasonCannotForgeAnEntry) {
  RestartLog restart_log;
  restart_log.record({0, JobAction::ran, "x]\n[sanity#1 requeued"});
  EXPECT_EQ(format_restart_log(restart_log), "[sanity#0 ran x) (sanity#1 requeued]");
}

TEST(RestartLog, OldEntriesLoseTheirReasonsAndStillCount) {
  RestartLog restart_log;
  for (int restart = 0; restart < 100; ++restart) restart_log.record({restart, JobAction::requeued, "n2: slow"});
  const RestartLog stored = parse_restart_log(format_restart_log(restart_log));
  ASSERT_EQ(stored.restarts_before(100).size(), 100U);
  EXPECT_EQ(stored.entries.front().reason, "");
  EXPECT_EQ(stored.entries.back().reason, "n2: slow");
}

}  // namespace
}  // namespace sanity
