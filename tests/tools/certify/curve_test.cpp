#include <gmock/gmock.h>

#include "core/judge/assess.hpp"
#include "probes/checks/endurance/curve_figures.hpp"
#include "probes/transport/schedule.hpp"
#include "tests/tools/certify/synthetic.hpp"

namespace sanity::certify {
namespace {

// As a worker records it, and as certify reads it.
probes::Curve streamed(
    const ModelledGpu& gpu, double seconds,
    const std::function<void(probes::CurvePoint&)>& alter = [](probes::CurvePoint&) {}) {
  probes::CurveRecorder recorder(seconds);
  probes::Curve received;
  const auto receive = [&](const std::optional<probes::CurvePoint>& point) {
    if (point) received.push_back(probes::decode_point(probes::encode_point("gpu0", *point)).second);
  };
  model_burn(gpu, seconds, [&](probes::CurvePoint sample) {
    alter(sample);
    receive(recorder.add(sample));
  });
  receive(recorder.finish());
  return received;
}

std::vector<Symptom> symptoms_of(const probes::Curve& curve) {
  Measurement burn{
      .check = "burn", .outcome = Outcome::verified, .figures = probes::figures_of_burn(curve), .own = true};
  assess(burn, {});
  return burn.symptoms;
}

TEST(BurnCurve, SwingsAddTheirTimeAndTheirEccErrorsAndNothingElse) {
  probes::Curve curve = streamed({.heats_to_celsius = 93}, 560);
  auto expected = probes::figures_of_burn(curve);
  probes::CurvePoint sensed;
  sensed.values.fill(1);
  curve.push_back(probes::point_of_swings(sensed, 600));
  expected.at("burn_seconds") = 600;
  expected.at("ecc_corrected") = expected.at("ecc_corrected_late") = expected.at("ecc_uncorrected") = 1;
  EXPECT_EQ(probes::figures_of_burn(curve), expected);
}

TEST(BurnCurve, TwentySecondsShowATrendThoughTwoAreSwings) {
  probes::Curve curve = streamed({}, 18);
  curve.push_back(probes::point_of_swings({}, 20));
  EXPECT_LT(probes::figures_of_burn(curve).at("rate_variation_percent"), 2);
}

TEST(BurnCurve, TheTimeToThrottleIsRightToASampleHoweverLongTheBurn) {
  // 93 - 58 exp(-t / 30) = 87
  const double expected = 30 * std::log(58.0 / 6);
  for (const double seconds : {300, 4 * 3600}) {
    const probes::Curve curve = streamed({.heats_to_celsius = 93}, seconds);
    const auto figures = probes::figures_of_burn(curve);
    EXPECT_NEAR(figures.at("seconds_to_throttle"), expected, 0.5);
    EXPECT_NEAR(figures.at("lost_to_heat_percent"), 12, 0.5);
    EXPECT_NEAR(figures.at("throttled_percent"), 100 * (1 - expected / seconds), 0.5);
    EXPECT_EQ(figures.at("headroom_celsius"), 0);
    EXPECT_LT(curve.size(), 150);
    EXPECT_EQ(symptoms_of(curve).at(0).summary, "throttled for heat after 68 s, at up to 87 C");
  }
}

TEST(BurnCurve, AFlickerIsNoThrottling) {
  const probes::Curve curve = streamed({}, 60, [](probes::CurvePoint& sample) {
    if (sample[probes::Channel::seconds] != 1 && sample[probes::Channel::seconds] != 20) return;
    sample.set(probes::Channel::throttled_percent, 100);
    sample.set(probes::Channel::slowdown_percent, 100);
  });
  EXPECT_FALSE(probes::figures_of_burn(curve).contains("seconds_to_throttle"));
  EXPECT_TRUE(symptoms_of(curve).empty());
}

TEST(BurnCurve, ALastingHardwareSlowdownAndAnUncorrectedErrorAreFaults) {
  for (const probes::Channel channel : {probes::Channel::slowdown_percent, probes::Channel::ecc_uncorrected}) {
    const probes::Curve curve = streamed({}, 60, [&](probes::CurvePoint& sample) {
      sample.set(channel, sample[probes::Channel::seconds] > 40 ? 100 : 0);
    });
    EXPECT_EQ(symptoms_of(curve).at(0).verdict, Verdict::fault);
  }
}

TEST(BurnCurve, ASteadyStateIsClaimedOnlyOnceItHasLasted) {
  EXPECT_FALSE(probes::figures_of_burn(streamed({}, 60)).contains("seconds_to_steady"));
  // 33 exp(-t / 30) = 2
  EXPECT_NEAR(probes::figures_of_burn(streamed({}, 600)).at("seconds_to_steady"), 30 * std::log(33.0 / 2), 6);
}

TEST(BurnCurve, EccErrorsShowTheirTrend) {
  const auto figures = probes::figures_of_burn(streamed({.ecc_per_second = 1}, 600));
  EXPECT_EQ(figures.at("ecc_corrected"), 599);
  EXPECT_NEAR(figures.at("ecc_corrected_late"), 300, 7);
}

TEST(PairDraw, EveryPairMeetsOnceAndBothEndsAgree) {
  for (const int size : {2, 5, 8}) {
    const probes::Draw draw(size, 7);
    std::set<std::pair<int, int>> met;
    for (int round = 0; round < draw.rounds(); ++round) {
      for (int rank = 0; rank < size; ++rank) {
        const auto match = draw.match(rank, round);
        if (!match) continue;
        EXPECT_EQ(draw.match(match->partner, round).value_or(probes::Draw::Match{-1}).partner, rank);
        EXPECT_TRUE(met.emplace(rank, match->partner).second);
      }
    }
    EXPECT_EQ(met.size(), size * (size - 1));
  }
}

}  // namespace
}  // namespace sanity::certify
