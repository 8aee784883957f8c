#include <gmock/gmock.h>

#include "tests/tools/certify/synthetic.hpp"
#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

using testing::HasSubstr;

// Compute, thermal, network and storage, with '-' for not measured.
std::string letters(const Graded& graded) {
  std::string text;
  for (const Grade grade : graded.grades) text += grade == Grade::unmeasured ? "-" : name_of(grade);
  return text;
}

class Grading : public testing::Test {
 protected:
  std::string graded() {
    certificate = grade_evidence(evidence, {});
    std::vector<std::string> all;
    all.reserve(certificate.nodes.size());
    for (const GradedNode& node : certificate.nodes) all.push_back(letters(node));
    return join(all, " ");
  }

  Measurement& burn_of(const std::string& node) { return *std::ranges::find(evidence.burn, node, &Measurement::node); }

  Evidence evidence = healthy_evidence(4, 4, 600);
  Certificate certificate;
};

TEST_F(Grading, AHealthyClusterPassesAndSaysWhatWasNotMeasured) {
  EXPECT_EQ(graded(), "AAAA AAAA AAAA AAAA");
  EXPECT_EQ(certificate.verdict, Ruling::pass);
  EXPECT_TRUE(certificate.fix_first.empty());
  EXPECT_EQ(std::ranges::count(certificate.not_measured, "adaptive_routing_gain_percent", &Gap::metric), 1);
  EXPECT_EQ(certificate.pairs.size(), 6);
  EXPECT_EQ(certificate.storage_scaling.size(), 3);
}

TEST_F(Grading, EachFaultLowersItsOwnGradeOfItsOwnNode) {
  replace_burn(evidence, "n1", "gpu2", {.tflops = 500});
  replace_burn(evidence, "n2", "gpu1", {.heats_to_celsius = 89});
  evidence.second_burn = evidence.burn;
  slow_down_link(evidence, "n3", 4);
  slow_down_disk(evidence, "n4", 10);
  EXPECT_EQ(graded(), "FAAA AFAA AAFA AAAF");
  EXPECT_EQ(certificate.verdict, Ruling::fail);
  EXPECT_THAT(certificate_summary(certificate),
              HasSubstr("Fix first:\n  n1 gpu2, compute F: burn slow 500 TFLOP/s, peers"));
  ASSERT_EQ(certificate.convictions.size(), 1) << "a metric alone drains nothing";
  EXPECT_EQ(certificate.curves.devices.front().node, "n1");
}

TEST_F(Grading, AGpuThatIsSlowOnlyWhenHotIsNamedSo) {
  replace_burn(evidence, "n2", "gpu1", {.heats_to_celsius = 91});
  graded();
  EXPECT_NEAR(certificate.nodes[1].devices[1].values.at("slow_when_hot_percent"), 8, 0.5);
  EXPECT_NEAR(certificate.nodes[1].devices[0].values.at("slow_when_hot_percent"), 0, 0.5);
}

TEST_F(Grading, AWarmRackShowsAgainstTheOthers) {
  evidence = healthy_evidence(24, 1, 600);
  for (int node = 9; node <= 16; ++node)
    replace_burn(evidence, "n" + std::to_string(node), "gpu0", {.heats_to_celsius = 78});
  graded();
  EXPECT_NEAR(certificate.cooling.at("racks").at("r2"), 78, 0.5);
  EXPECT_NEAR(certificate.cluster.values.at("rack_spread_celsius"), 8.6, 1);
  EXPECT_EQ(letters(certificate.nodes[8]), "ABAA");
  EXPECT_EQ(letters(certificate.nodes[7]), "AAAA");
}

TEST_F(Grading, ABurnThatBrokeOffKeepsItsFiguresAndEarnsNoGrade) {
  std::erase_if(evidence.burn, [](const Measurement& own) { return own.node == "n2"; });
  evidence.nodes.at("n2").lost = "it stopped answering";
  evidence.storage.clear();
  EXPECT_EQ(graded(), "AAA- --A- AAA- AAA-");
  EXPECT_EQ(certificate.verdict, Ruling::incomplete);
  EXPECT_TRUE(certificate.nodes[1].devices[0].values.contains("tflops"));
  EXPECT_THAT(certificate_summary(certificate), HasSubstr("storage  not measured"));
  EXPECT_THAT(certificate_summary(certificate), HasSubstr("compute on n2: the node was lost"));
}

TEST_F(Grading, OnlyASecondBurnThatIsSlowTooConvicts) {
  const Measurements healthy = evidence.burn;
  replace_burn(evidence, "n1", "gpu2", {.tflops = 500});
  for (const Measurements& second : {Measurements(), {{.check = "burn", .node = "n1", .detail = "out of memory"}}}) {
    evidence.second_burn = second;
    EXPECT_EQ(graded(), "C-AA AAAA AAAA AAAA");
    EXPECT_EQ(certificate.verdict, Ruling::incomplete);
    EXPECT_TRUE(certificate.convictions.empty());
  }
  evidence.second_burn = healthy;
  EXPECT_EQ(graded(), "CAAA AAAA AAAA AAAA");
  EXPECT_EQ(certificate.verdict, Ruling::warn);
}

TEST_F(Grading, AGoodSecondBurnDoesNotMakeUpForOneThatBrokeOff) {
  evidence.second_burn = evidence.burn;
  burn_of("n1").outcome = Outcome::checker_error;
  EXPECT_EQ(graded(), "--AA AAAA AAAA AAAA");
}

TEST_F(Grading, AWrongResultOutlivesABurnThatIsInterrupted) {
  Measurement wrong = burn_of("n2");
  wrong.outcome = Outcome::wrong;
  evidence.dropouts = {wrong};
  evidence.burn.clear();
  evidence.unfinished = "it was interrupted";
  EXPECT_EQ(graded(), "--AA F-AA --AA --AA");
  EXPECT_EQ(certificate.verdict, Ruling::fail);

  evidence.burn = {wrong};
  graded();
  EXPECT_EQ(certificate.convictions.size(), 1);
}

TEST_F(Grading, AWorkerThatDiesAfterItsFirstDeviceLeavesItIncomplete) {
  std::erase_if(evidence.burn, [](const Measurement& own) { return own.node == "n2" && own.device.label != "gpu0"; });
  evidence.burn.push_back({.check = "burn", .node = "n2", .detail = "the worker was killed"});
  EXPECT_EQ(graded(), "AAAA --AA AAAA AAAA");
  EXPECT_EQ(certificate.verdict, Ruling::incomplete);
}

TEST_F(Grading, WhatAnotherProcessTakesIsNotLostToHeat) {
  for (probes::CurvePoint& point : evidence.nodes.at("n1").curves.at("gpu0")) {
    if (point[probes::Channel::seconds] > 400) point.set(probes::Channel::tflops, 340);
  }
  EXPECT_EQ(graded(), "CFAA AAAA AAAA AAAA");
  burn_of("n1").shared = true;
  EXPECT_EQ(graded(), "AAAA AAAA AAAA AAAA");
  EXPECT_FALSE(certificate.nodes[0].devices[0].value("lost_to_heat_percent"));
}

TEST_F(Grading, ANodeWithoutSensorsAmongOthersIsListed) {
  for (probes::CurvePoint& point : evidence.nodes.at("n3").curves.at("gpu1")) point.set(probes::Channel::celsius, NAN);
  EXPECT_EQ(graded(), "AAAA AAAA A-AA AAAA");
  EXPECT_THAT(certificate_summary(certificate), HasSubstr("thermal on n3: it needs a GPU's sensors"));
}

TEST_F(Grading, AnInconclusiveCheckWithholdsItsNodesGradeUnlessItIsTheKernelLog) {
  evidence.health = {{.check = "kernel-log", .node = "n1"}};
  EXPECT_EQ(graded(), "AAAA AAAA AAAA AAAA");
  EXPECT_EQ(certificate.verdict, Ruling::pass);
  evidence.health.push_back({.check = "gpu", .node = "n2"});
  EXPECT_EQ(graded(), "AAAA -AAA AAAA AAAA");
  EXPECT_EQ(certificate.verdict, Ruling::incomplete);
}

TEST_F(Grading, TheNetworkNeedsBothItsPairsAndItsLoad) {
  const NetworkLoad load = std::exchange(evidence.load, {});
  evidence.unfinished = "it was interrupted";
  EXPECT_EQ(graded(), "AA-A AA-A AA-A AA-A");
  EXPECT_THAT(certificate_summary(certificate), HasSubstr("network on n1, n2, n3, n4: it was interrupted"));

  evidence.load = load;
  for (Measurement& view : evidence.pairings) view.outcome = Outcome::checker_error;
  EXPECT_EQ(graded(), "AA-A AA-A AA-A AA-A");
}

TEST_F(Grading, APortThatGoesDownUnderTheLoadFailsItsNode) {
  evidence.load.after = {{.check = "fabric",
                          .node = "n3",
                          .outcome = Outcome::verified,
                          .symptoms = {{"mlx5_0:1", Verdict::fault, "down"}}}};
  EXPECT_EQ(graded(), "AAAA AAAA AAFA AAAA");
}

TEST_F(Grading, AWrongSumWithAdaptiveRoutingFailsTheCluster) {
  evidence.adaptive_pairings = evidence.pairings;
  evidence.adaptive_pairings[1].outcome = Outcome::wrong;
  graded();
  EXPECT_EQ(letters(certificate.cluster), "AAFA");
  EXPECT_TRUE(certificate.convictions.empty());
}

TEST_F(Grading, AWrongCheckpointFailsAndConvictsNoNode) {
  evidence.storage[2].outcome = Outcome::wrong;
  EXPECT_EQ(graded(), "AAAA AAAA AAAF AAAA");
  EXPECT_TRUE(certificate.convictions.empty());
}

TEST_F(Grading, RailsThatCouldNotBeTestedLeaveItIncomplete) {
  evidence.rails = {{.check = "rails", .node = "n2", .outcome = Outcome::checker_error, .detail = "no plug-in"}};
  EXPECT_EQ(graded(), "AAAA AA-A AAAA AAAA");
  EXPECT_EQ(certificate.verdict, Ruling::incomplete);
  EXPECT_THAT(certificate_summary(certificate), HasSubstr("network on n2: rails: no plug-in"));

  evidence.rails.push_back({.check = "rails", .node = "n2", .outcome = Outcome::verified});
  EXPECT_EQ(graded(), "AAAA AAAA AAAA AAAA") << "with another partner";
}

TEST_F(Grading, CountersAreTakenAcrossTheLoad) {
  const auto look = [](std::int64_t first_sent, std::int64_t second_sent, std::int64_t errors) {
    return Measurements{{.node = "n2",
                         .readings = {{"mlx5_0:1", {{"port_xmit_data", first_sent}, {"symbol_error", errors}}},
                                      {"mlx5_1:1", {{"port_xmit_data", second_sent}}},
                                      {"mlx5_9:1", {{"port_xmit_data", 7}}},
                                      {"gpu0", {{"nvlink_errors", 500}}}}}};
  };
  evidence.load.before = look(1000, 1000, 5);
  evidence.load.after = look(2000, 1700, 105);
  evidence.load.views[1].transport = Transport::rdma;
  EXPECT_EQ(graded(), "AAAA AACA AAAA AAAA");
  const MetricValues& values = certificate.nodes[1].values;
  EXPECT_EQ(values.at("port_errors_per_minute"), 200);
  EXPECT_EQ(values.at("nvlink_errors_per_minute"), 0);
  EXPECT_NEAR(values.at("rail_imbalance_percent"), 30, 1e-9);
}

TEST_F(Grading, RoutingIsComparedOnTheSamePairs) {
  evidence.adaptive_pairings = evidence.pairings;
  slow_down_link(evidence, "n1", 2);
  evidence.static_pairings = std::exchange(evidence.pairings, evidence.adaptive_pairings);
  graded();
  const MetricValues& values = certificate.cluster.values;
  EXPECT_NEAR(values.at("static_routing_spread_percent"), 50, 2);
  EXPECT_NEAR(values.at("adaptive_routing_spread_percent"), 0, 2);
  EXPECT_NEAR(values.at("adaptive_routing_gain_percent"), 33, 3);
}

TEST_F(Grading, AThousandNodesAndFourHoursStayUnderEightMegabytes) {
  evidence = healthy_evidence(1000, 8, 4 * 3600);
  replace_burn(evidence, "n777", "gpu5", {.heats_to_celsius = 93});
  graded();
  EXPECT_LT(certificate_json(certificate).size(), 8'000'000);
  EXPECT_EQ(certificate.curves.devices.size(), 64);
  EXPECT_EQ(certificate.curves.devices.front().node, "n777");
  EXPECT_EQ(certificate.fix_first.front().node, "n777");
  EXPECT_EQ(certificate.cluster.values.at("same_switch_latency_us"), 30);
  EXPECT_EQ(certificate.cluster.values.at("cross_switch_latency_us"), 36);
}

}  // namespace
}  // namespace sanity::certify
