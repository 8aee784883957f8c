#include <gmock/gmock.h>

#include "core/judge/judge.hpp"
#include "tests/support/measured.hpp"

namespace sanity {
namespace {

const Measurement slow = gemm_on("n1", 100, h100);
const Measurement fast = gemm_on("n1", 700, h100);

std::string after_retest(const Measurement& first, const Measurement& second) {
  return verdicts(merge_retest({first}, {second}));
}

TEST(Retest, OnlySlowChecksAreRepeated) {
  EXPECT_THAT(checks_to_retest(judge({slow}, {})), testing::ElementsAre("gemm"));
  EXPECT_THAT(checks_to_retest(judge({fast, ended(slow, Outcome::wrong)}, {})), testing::IsEmpty());
}

TEST(Retest, SlowMeansSlowTwice) {
  EXPECT_EQ(after_retest(slow, slow), "slow");
  EXPECT_EQ(after_retest(slow, fast), "pass");
  EXPECT_EQ(after_retest(fast, slow), "pass");
}

TEST(Retest, ADeviceThatOnlyTheRetestMeasuredWasNotSlowTwice) {
  EXPECT_EQ(after_retest(ended(slow, Outcome::checker_error), slow), "inconclusive");
  EXPECT_EQ(after_retest(ended(slow, Outcome::checker_error), fast), "pass");
}

TEST(Retest, AFirstRunThatFoundNoDeviceHidesNothingOfTheSecond) {
  const Measurement blind{.check = "gemm", .node = "n1", .outcome = Outcome::checker_error};
  EXPECT_EQ(after_retest(blind, ended(fast, Outcome::wrong)), "fault");
  EXPECT_EQ(after_retest(blind, fast), "pass");
  EXPECT_EQ(after_retest(blind, slow), "inconclusive");
}

TEST(Retest, OneWrongResultOrHangIsEnough) {
  EXPECT_EQ(after_retest(ended(fast, Outcome::wrong), fast), "fault");
  EXPECT_EQ(after_retest(fast, ended(fast, Outcome::hung)), "fault");
}

TEST(Retest, OtherBitsTheSecondTimeAreAFault) {
  Measurement changed = fast;
  changed.digest = "bad";
  EXPECT_EQ(after_retest(slow, changed), "fault");
  changed.workload = "another algorithm";
  EXPECT_EQ(after_retest(slow, changed), "pass");
}

TEST(Retest, ARetestThatFailsOrSkipsTheNodeConfirmsNothing) {
  EXPECT_EQ(after_retest(slow, {.check = "gemm", .node = "n1", .outcome = Outcome::checker_error}), "inconclusive");
  EXPECT_EQ(after_retest(slow, gemm_on("n2", 700, h100)), "inconclusive");
}

TEST(Retest, ABusyDeviceInEitherRunConfirmsNothing) {
  Measurement busy = gemm_on("n1", 50, h100);
  busy.shared = true;
  EXPECT_EQ(after_retest(slow, busy), "inconclusive");
  EXPECT_EQ(after_retest(busy, slow), "inconclusive");
}

}  // namespace
}  // namespace sanity
