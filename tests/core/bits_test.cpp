// The vote on a seed's result, and the fixed workload against what is known of it.
#include <gmock/gmock.h>

#include "tests/support/measured.hpp"

namespace sanity {
namespace {

Measurement with_seed(const std::string& node, Seed seed, const std::string& digest) {
  Measurement gemm = gemm_on(node, 700);
  gemm.seed = seed;
  gemm.seeded_digest = digest;
  return gemm;
}

Measurement giving(const std::string& digest, const KnownDigests& known, const std::string& node = "n1") {
  Measurement gemm = gemm_on(node, 700);
  gemm.digest = digest;
  gemm.known_digests = known;
  return gemm;
}

TEST(SeededDigest, IsOutvotedByLikeDevicesWithItsSeed) {
  const Measurements all = {with_seed("n1", 5, "a"), with_seed("n2", 5, "b"), with_seed("n3", 5, "a")};
  EXPECT_EQ(verdicts(all), "pass fault pass");
  const Finding wrong = judge(all, {}).at(1);
  EXPECT_EQ(wrong.summary(), "wrong result: differs from 2 like devices");
  EXPECT_EQ(wrong.missed, ReferenceKind::peers);
  EXPECT_EQ(wrong.seed, 5);
  EXPECT_EQ(verdicts({all[0], all[1]}), "warn warn");
}

TEST(SeededDigest, IsNotOutvotedByOtherSeedsReusedPassesOrAnEarlierRelease) {
  const Measurement lone = with_seed("n1", 5, "b");
  EXPECT_EQ(verdicts({lone, with_seed("n2", 6, "a"), with_seed("n3", 6, "a")}), "pass pass pass");
  EXPECT_EQ(verdicts({lone, gemm_on("n2", 700), gemm_on("n3", 700)}), "pass pass pass");
  Measurement reused = with_seed("n2", 5, "a");
  reused.figures[reused_figure] = 30;
  EXPECT_EQ(verdicts({lone, reused, reused}), "pass pass pass");
}

TEST(SeededDigest, MustRepeatInARetestWithTheSameSeedAlone) {
  const auto after = [](const Measurement& retest) {
    return verdicts(merge_retest({with_seed("n1", 5, "a")}, {retest}));
  };
  EXPECT_EQ(after(with_seed("n1", 5, "a")), "pass");
  EXPECT_EQ(after(with_seed("n1", 5, "b")), "fault");
  EXPECT_EQ(after(with_seed("n1", 6, "b")), "pass");
}

TEST(FixedDigest, ALoneGpuIsHeldToItsOwnAndToTheFleets) {
  EXPECT_EQ(verdicts({giving("a", {.own = "a"})}), "pass");
  EXPECT_EQ(verdicts({giving("b", {})}), "pass");
  EXPECT_EQ(judge({giving("b", {.own = "a"})}, {}).at(0).summary(), "wrong result: differs from its own earlier runs");
  const Finding always_wrong = judge({giving("b", {.own = "b", .fleet = "a", .fleet_votes = 24})}, {}).at(0);
  EXPECT_EQ(always_wrong.verdict, Verdict::fault);
  EXPECT_EQ(always_wrong.summary(), "wrong result: differs from 24 like GPUs of the fleet");
}

TEST(FixedDigest, TheFleetAcquitsAGpuWhoseOwnWasTheWrongOne) {
  EXPECT_EQ(verdicts({giving("a", {.own = "b", .fleet = "a"})}), "pass");
}

TEST(FixedDigest, GpusThatChangedAlikeOnlyWarn) {
  const KnownDigests known{.own = "a", .fleet = "a"};
  EXPECT_EQ(verdicts({giving("b", known), giving("b", known, "n2")}), "warn warn");
}

TEST(FixedDigest, BreaksATie) {
  EXPECT_EQ(verdicts({giving("a", {.own = "a"}), giving("b", {.own = "a"}, "n2")}), "pass fault");
}

}  // namespace
}  // namespace sanity
