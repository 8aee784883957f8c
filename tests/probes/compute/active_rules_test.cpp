#include <gtest/gtest.h>

#include "core/judge/assess.hpp"
#include "core/judge/speed_limits.hpp"

namespace sanity::probes {
namespace {

Measurement on_h100(const std::string& check) {
  return {.check = check, .device = {DeviceKind::cuda, "gpu0", "NVIDIA H100 80GB HBM3"}, .outcome = Outcome::verified};
}

// A Gen5 x16 card, whose copies ran at 80% of this link.
Measurement copied_over(std::int64_t generation, std::int64_t width) {
  Measurement measurement = on_h100("pcie");
  measurement.figures["gb_per_s"] = 0.8 * pcie_gb_per_s(generation, width);
  measurement.readings = {
      {"gpu0", {{"generation", generation}, {"width", width}, {"max_generation", 5}, {"max_width", 16}}}};
  return measurement;
}

Measurement in_slot(Measurement measurement, std::int64_t generation, std::int64_t width) {
  measurement.readings.front().numbers.insert({{"slot_generation", generation}, {"slot_width", width}});
  return measurement;
}

std::string verdict(const Measurement& measurement, const Expect& expect = {}) {
  const auto symptoms = assess_pcie(measurement, {.site = {.expect = expect}}).symptoms;
  return symptoms.empty() ? "pass" : std::string(name_of(symptoms.front().verdict)) + ": " + symptoms.front().summary;
}

TEST(PcieLink, AllThatTheGpuAndItsSlotCanDoIsHealthy) {
  EXPECT_EQ(verdict(copied_over(5, 16)), "pass");
  EXPECT_EQ(verdict(in_slot(copied_over(4, 8), 4, 8)), "pass");
}

TEST(PcieLink, StuckAtGen2UnderLoadIsAFault) {
  EXPECT_EQ(verdict(in_slot(copied_over(2, 16), 5, 16)),
            "fault: link Gen2 x16 under load, GPU and slot can do Gen5 x16");
}

TEST(PcieLink, HalfALinkOrAnUnknownSlotOnlyWarns) {
  EXPECT_EQ(verdict(in_slot(copied_over(5, 8), 5, 16)), "warn: link Gen5 x8 under load, GPU and slot can do Gen5 x16");
  EXPECT_EQ(verdict(copied_over(2, 16)), "warn: link Gen2 x16 under load, the GPU can do Gen5 x16");
}

TEST(PcieLink, TheSitesExpectationDecidesBothWays) {
  EXPECT_EQ(verdict(copied_over(5, 8), {.pcie_width = 16}), "fault: link Gen5 x8 under load, expected x16");
  EXPECT_EQ(verdict(in_slot(copied_over(3, 16), 5, 16), {.pcie_generation = 3}), "pass");
}

TEST(PcieLink, AnIdleReadingOfGen1IsNotBelievedOverFasterCopies) {
  Measurement measurement = in_slot(copied_over(1, 16), 5, 16);
  measurement.figures["gb_per_s"] = 45;
  EXPECT_EQ(verdict(measurement, {.pcie_generation = 5}), "pass");
}

TEST(PcieLink, ADriverThatCannotSayOrASharedGpuIsNoFault) {
  Measurement measurement = copied_over(2, 16);
  measurement.shared = true;
  EXPECT_EQ(verdict(measurement, {.pcie_generation = 5}), "warn: link Gen2 x16 under load, expected Gen5");
  measurement.readings.front().numbers.clear();
  EXPECT_EQ(verdict(measurement, {.pcie_generation = 5}), "pass");
}

TEST(SpeedRule, FloorsLieBetweenTheSlowestHealthyFigureAndAFifthOfTheFastest) {
  Measurement switched = on_h100("nvlink");
  switched.transport = Transport::nvswitch;
  for (const auto& [measurement, slowest, fastest] :
       {std::tuple(on_h100("memory"), 2900, 3350), std::tuple(on_h100("launch"), 80, 200),
        std::tuple(copied_over(5, 16), 20, 57), std::tuple(switched, 300, 450)}) {
    EXPECT_LT(speed_limits(measurement, {}).floor, slowest) << measurement.check;
    EXPECT_GT(speed_limits(measurement, {}).floor, fastest / 5.0) << measurement.check;
  }
}

TEST(SpeedRule, WhatTheHostOrTheChoiceOfGpusCanSlowNeverDrains) {
  for (const char* check : {"launch", "pcie", "nvlink"}) EXPECT_FALSE(speed_limits(on_h100(check), {}).drains) << check;
  EXPECT_TRUE(speed_limits(on_h100("memory"), {}).drains);
}

}  // namespace
}  // namespace sanity::probes
