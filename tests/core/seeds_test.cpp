#include "core/policy/seeds.hpp"

#include <set>

#include <gmock/gmock.h>

#include "core/model/wording.hpp"
#include "core/policy/claims.hpp"
#include "core/protocol/json.hpp"

namespace sanity {
namespace {

Finding wrong_with(std::optional<Seed> seed, const std::string& check = "gemm", const std::string& detail = "bit 3") {
  return {.check = check,
          .node = "n1",
          .device = "gpu0",
          .verdict = Verdict::fault,
          .reason = Reason::wrong_result,
          .detail = detail,
          .seed = seed};
}

TEST(Seeds, EachTryOfEachJobHasItsOwn) {
  std::set<Seed> seeds;
  for (std::uint32_t job = 1; job <= 100; ++job) {
    for (int restart = 0; restart < 10; ++restart) seeds.insert(seed_of_try(job, restart));
  }
  EXPECT_EQ(seeds.size(), 1000U);
  EXPECT_GE(*seeds.begin(), 0);
  EXPECT_LE(*seeds.rbegin(), largest_seed);
}

TEST(Seeds, AClaimKeepsOnlyOneThatItsCheckCouldHaveHad) {
  const Plan plan{.node_checks = {"gemm", "launch"}};
  const Findings forged = {wrong_with(-1), wrong_with(largest_seed + 1), wrong_with(5, "launch"), wrong_with(6)};
  std::vector<std::optional<Seed>> kept;
  for (const Finding& claim : as_claims(forged, plan, {"n1"})) kept.push_back(claim.seed);
  EXPECT_THAT(kept, testing::ElementsAre(std::nullopt, std::nullopt, std::nullopt, 6));
}

TEST(Seeds, TheOwnersIsIgnoredInARequiredCheck) {
  const Request request{.checks = {"gemm", "sdc"}, .settings = {{"gemm.seed", 1}, {"sdc.seed", 2}}};
  EXPECT_EQ(make_plan({.policy = {.required_checks = {"gemm"}}}, request, "", 0).settings, (Settings{{"sdc.seed", 2}}));
}

TEST(Seeds, OnlyAWrongResultHasACommandThatReproducesIt) {
  EXPECT_EQ(Json(wrong_with(0, "burn"))["reproduce"], "sanity-check run --checks burn --set burn.seed=0");
  EXPECT_EQ(Json(wrong_with(std::nullopt))["reproduce"], "");
  const Finding passed{.check = "gemm", .verdict = Verdict::pass, .seed = 5};
  EXPECT_EQ(Json(passed)["reproduce"], "");
  EXPECT_EQ(seeds_to_repeat({passed, wrong_with(6), wrong_with(7)}), (Settings{{"gemm.seed", 6}}));
}

TEST(Seeds, ADrainReasonKeepsItsSeedHoweverLongItIs) {
  EXPECT_EQ(format_drain_reason({.worst = wrong_with(5), .others = 1, .job = 7}),
            "sanity: gemm gpu0 wrong result: bit 3, seed 5, +1 more (job 7)");
  const std::string text =
      format_drain_reason({.worst = wrong_with(largest_seed, "gemm", std::string(300, 'x')), .job = 7});
  const DrainReason read = parse_drain_reason(text).value_or(DrainReason());
  EXPECT_EQ(text.size(), max_drain_reason_bytes);
  EXPECT_EQ(read.worst.seed, largest_seed);
  EXPECT_EQ(read.job, 7U);
  EXPECT_FALSE(parse_drain_reason("sanity: gemm gpu0 wrong result: bit 3 (job 7)").value_or(read).worst.seed);
}

}  // namespace
}  // namespace sanity
