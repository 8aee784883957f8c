#include "report/flags.hpp"

#include <random>

#include <gtest/gtest.h>

namespace sanity::report {
namespace {

using enum store::IncidentKind;

constexpr std::int64_t now = 1'800'000'000;

store::NodeIncident days_ago(int days, store::IncidentKind kind) {
  return {.kind = kind, .time = now - days * store::seconds_per_day};
}

std::string trend_of(const std::string& counter, std::vector<std::int64_t> weeks) {
  return ecc_trend({.weekly_rises = {{counter, std::move(weeks)}}});
}

std::string suspicion_of(const std::vector<store::UserJobs>& here, const std::vector<store::UserJobs>& elsewhere) {
  FleetJobs fleet;
  fleet.add(here);
  fleet.add(elsewhere);
  return fleet.why_suspect(here);
}

TEST(NodeSummary, AnOffendersDrainsAreInTheWindowAndSinceTheRepair) {
  const auto offence = [](const store::NodeIncidents& incidents) {
    return store::make_node_summary(incidents, {}, now).repeat_offender;
  };
  EXPECT_EQ(offence({days_ago(29, drained), days_ago(9, drained), days_ago(1, drained)}), "drained 3 times in 30 days");
  EXPECT_EQ(offence({days_ago(31, drained), days_ago(9, drained), days_ago(1, drained)}), "");
  EXPECT_EQ(offence({days_ago(9, drained), days_ago(8, drained), days_ago(7, repaired), days_ago(1, drained)}), "");
  EXPECT_EQ(offence({days_ago(3, spared), days_ago(2, doubted), days_ago(1, drained)}), "");
}

TEST(NodeSummary, AWrongResultIsThatOfTheLatestDrain) {
  store::NodeIncident wrong = days_ago(5, drained);
  wrong.findings = {{"gemm", "n1", "gpu0", Verdict::fault, Reason::wrong_result, "differs from 7 like devices"}};
  EXPECT_TRUE(store::make_node_summary({wrong}, {}, now).gave_wrong_result);
  EXPECT_FALSE(store::make_node_summary({wrong, days_ago(1, drained)}, {}, now).gave_wrong_result);
  EXPECT_FALSE(store::make_node_summary({wrong, days_ago(1, repaired)}, {}, now).gave_wrong_result);
}

TEST(EccTrend, GrowthIsATrendAndASteadyTrickleIsNot) {
  EXPECT_NE(trend_of("ecc_corrected", {5000, 900, 100, 0}), "");
  EXPECT_EQ(trend_of("ecc_corrected", {5000, 4000, 6000, 5000}), "");
  EXPECT_EQ(trend_of("ecc_corrected", {40, 0, 0, 0}), "");
}

TEST(EccTrend, OneBadWeekIsNone) {
  EXPECT_EQ(trend_of("remapped_rows", {0, 3, 0, 0}), "");
  EXPECT_EQ(trend_of("remapped_rows", {1, 0, 2, 0}), "rows remapped in 2 of the last 4 weeks, 3 in all");
}

TEST(Rma, ItTakesNvidiasCriteriaOrRepeatedWrongResults) {
  EXPECT_NE(rma_reason({.counters = {{"remap_failed", 1}}}), "");
  EXPECT_EQ(rma_reason({.counters = {{"remap_pending", 1}, {"retired_pages", 59}}}), "");
  EXPECT_EQ(rma_reason({.weekly_rises = {{store::wrong_results, {1}}}}), "");
  EXPECT_NE(rma_reason({.weekly_rises = {{store::wrong_results, {1, 0, 1}}}}), "");
}

TEST(FailingJobs, SeveralUsersMustFailHereAndNotElsewhere) {
  const std::vector<store::UserJobs> here = {{"ann", 10, 8}, {"bo", 10, 7}, {"cy", 10, 6}};
  EXPECT_EQ(suspicion_of(here, {{"ann", 500, 25}, {"bo", 500, 25}}),
            "21 of its 30 jobs failed, those of 3 users; 5% fail on other nodes");
  EXPECT_EQ(suspicion_of(here, {{"ann", 50, 40}, {"bo", 50, 35}, {"cy", 50, 30}, {"di", 5000, 0}}), "");
  EXPECT_EQ(suspicion_of(here, {}), "");
}

TEST(FailingJobs, OneBrokenScriptOrAFewJobsFlagNobody) {
  const std::vector<store::UserJobs> elsewhere = {{"di", 1000, 50}};
  EXPECT_EQ(suspicion_of({{"ann", 900, 900}, {"bo", 20, 1}, {"cy", 20, 2}}, elsewhere), "");
  EXPECT_EQ(suspicion_of({{"ann", 2, 2}, {"bo", 2, 2}, {"cy", 2, 2}}, elsewhere), "");
}

TEST(FailingJobs, ChanceFlagsNoneOfTwoThousandLikeNodes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::vector<std::vector<store::UserJobs>> nodes(2000);
  FleetJobs fleet;
  for (auto& node : nodes) {
    for (const char* name : {"ann", "bo", "cy", "di", "ed"}) {
      store::UserJobs& user = node.emplace_back(store::UserJobs{name});
      for (; user.jobs < 20; ++user.jobs) user.failed += random() % 10 == 0 ? 1 : 0;
    }
    fleet.add(node);
  }
  for (const auto& node : nodes) EXPECT_EQ(fleet.why_suspect(node), "");
}

}  // namespace
}  // namespace sanity::report
