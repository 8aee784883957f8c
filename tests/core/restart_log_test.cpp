#include "core/policy/restart_log.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

TEST(Ledger, EntriesFollowTheSitesOwnText) {
  Ledger ledger = parse_ledger(R"({"lab": [7]})");
  ledger.record({0, Fate::requeued, "n2: gemm gpu3 slow"});
  EXPECT_EQ(format_ledger(ledger), R"({"lab": [7]} [sanity#0 requeued n2: gemm gpu3 slow])");
}

TEST(Ledger, TextThatTheSiteAddsLaterIsKept) {
  EXPECT_EQ(format_ledger(parse_ledger("paid [sanity#0 requeued n2] urgent")), "paid urgent [sanity#0 requeued n2]");
}

TEST(Ledger, WhatOnlyLooksLikeAnEntryIsSiteText) {
  for (const char* comment : {"[sanity#x requeued]", "[sanity#1 exploded]", "[sanity#1 requeued n2", "[sanity#"}) {
    const Ledger ledger = parse_ledger(comment);
    EXPECT_TRUE(ledger.entries.empty()) << comment;
    EXPECT_EQ(ledger.site_text, comment);
  }
}

TEST(Ledger, NodesThatFailInOneTryShareAnEntryAndTheHarsherFate) {
  Ledger ledger;
  ledger.record({3, Fate::requeued, "n1: hung"});
  ledger.record({3, Fate::stopped, "n2: slow"});
  ledger.record({3, Fate::requeued, "n1: hung"});
  EXPECT_EQ(format_ledger(ledger), "[sanity#3 stopped n1: hung; n2: slow]");
}

TEST(Ledger, OnlyOurEarlierRequeuesCountAsRestarts) {
  const Ledger ledger = parse_ledger("[sanity#0 requeued] [sanity#2 ran] [sanity#5 requeued] [sanity#9 requeued]");
  EXPECT_EQ(ledger.restarts_before(0).size(), 0U);
  EXPECT_EQ(ledger.restarts_before(9).size(), 2U);
}

TEST(Ledger, AReasonCannotForgeAnEntry) {
  Ledger ledger;
  ledger.record({0, Fate::ran, "x]\n[sanity#1 requeued"});
  EXPECT_EQ(format_ledger(ledger), "[sanity#0 ran x) (sanity#1 requeued]");
}

TEST(Ledger, OldEntriesLoseTheirReasonsAndStillCount) {
  Ledger ledger;
  for (int restart = 0; restart < 100; ++restart) ledger.record({restart, Fate::requeued, "n2: slow"});
  const Ledger stored = parse_ledger(format_ledger(ledger));
  ASSERT_EQ(stored.restarts_before(100).size(), 100U);
  EXPECT_EQ(stored.entries.front().reason, "");
  EXPECT_EQ(stored.entries.back().reason, "n2: slow");
}

}  // namespace
}  // namespace sanity
