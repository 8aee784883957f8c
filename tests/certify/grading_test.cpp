#include <gmock/gmock.h>

#include "certify/values.hpp"
#include "tests/certify/synthetic.hpp"

namespace sanity {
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
}

TEST_F(Grading, AWrongCheckpointFailsAndConvictsNoNode) {
  evidence.storage[2].outcome = Outcome::wrong;
  EXPECT_EQ(graded(), "AAAA AAAA AAAF AAAA");
  EXPECT_TRUE(certificate.convictions.empty());
}

TEST_F(Grading, RailsThatCouldNotBeTestedLeaveItIncomplete) {
  evidence.rails = {{.check = "rails", .node = "n2", .outcome = Outcome::checker_error, .detail = "no plug-in"}};
  graded();
  EXPECT_EQ(certificate.verdict, Ruling::incomplete);
  EXPECT_THAT(certificate_summary(certificate), HasSubstr("network on n2: rails: no plug-in"));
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
  evidence.load.views[1].detail = "NCCL 2.28.3 over IB";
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
}  // namespace sanity
