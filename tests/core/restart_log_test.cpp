#include "core/policy/restart_log.hpp"

#include <gtest/gtest.h>

#include "core/policy/script_environment.hpp"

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

TEST(RestartLog, OnlyTriesInWhichTheScriptRanCountForIt) {
  // Slurm itself ended try 3.
  const RestartLog log = parse_restart_log(
      "[sanity#0 requeued n1: gemm] [sanity#1 requeued while it ran, n2: gpu] [sanity#2 held n3: gemm] [sanity#4 "
      "requeued n4: gemm]");
  std::vector<std::pair<int, std::string>> told;
  for (int restart = 0; restart <= 5; ++restart) {
    const ScriptStart start = script_start(log, restart);
    told.emplace_back(start.earlier_starts, start.reason);
  }
  const decltype(told) expected = {{0, ""}, {0, "n1: gemm"}, {1, "while it ran, n2: gpu"}, {1, "while it ran, n2: gpu"},
                                   {2, ""}, {2, "n4: gemm"}};
  EXPECT_EQ(told, expected);
}

TEST(RestartLog, TheScriptsCountAndTheJobsNiceSurviveManyEntries) {
  RestartLog log{.site_text = "billing=7", .nice = -5};
  for (int restart = 0; restart < 30; ++restart) {
    log.record({restart, JobAction::requeued, restart % 3 == 0 ? "while it ran, n1: gpu" : "n1: gemm"});
    log = parse_restart_log(format_restart_log(log));
  }
  EXPECT_EQ(std::tuple(log.script_starts_before(30), log.nice, log.site_text), std::tuple(10, -5, "billing=7"));
}

}  // namespace
}  // namespace sanity
