#include <gmock/gmock.h>

#include "probes/checks/endurance/curve_figures.hpp"
#include "tests/tools/certify/synthetic.hpp"
#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

// Two nodes of four GPUs, each of which keeps 80% of its rate and gets 2 degrees warmer.
class CombinedGrading : public testing::Test {
 protected:
  CombinedGrading() {
    for (Measurement own : evidence.burn) {
      own.figures = probes::figures_of_burn(evidence.nodes.at(own.node).curves.at(own.device.label));
      own.figures.at("tflops") *= 0.8;
      own.figures.at("final_celsius") += 2;
      evidence.combined.push_back(own);
    }
    for (const char* node : {"n1", "n2"}) {
      Measurement view{
          .check = "burn", .node = node, .outcome = Outcome::verified, .figures = {{"busbw_gb_per_s", 90}}};
      evidence.combined.push_back(view);
      view.check = "storage";
      view.own = true;
      view.figures = {{"node_write_gb_per_s", 3}};
      evidence.combined.push_back(view);
    }
  }

  // With no label, the node's view or its checkpoints.
  Measurement& of(const std::string& node, const std::string& label, const std::string& check = "burn") {
    return *std::ranges::find_if(evidence.combined, [&](const Measurement& found) {
      return found.node == node && found.device.label == label && found.check == check;
    });
  }

  // "n2 gpu1 compute F"
  std::vector<std::string> defects() {
    certificate = grade_evidence(evidence, {});
    std::vector<std::string> all;
    for (const Defect& defect : certificate.fix_first) {
      const std::string words = join(std::array{defect.node, defect.device, std::string(name_of(defect.dimension)),
                                                std::string(name_of(defect.grade)), defect.metric},
                                     " ");
      all.push_back(join(split(words, " "), " "));
    }
    return all;
  }

  Evidence evidence = healthy_evidence(2, 4, 600);
  Certificate certificate;
};

TEST_F(CombinedGrading, ALossThatAllShareIsHealthy) {
  EXPECT_THAT(defects(), testing::IsEmpty());
  EXPECT_EQ(certificate.verdict, Ruling::pass);
  const MetricValues& values = certificate.nodes[0].devices[0].values;
  EXPECT_NEAR(values.at("combined_loss_percent"), 20, 1e-6);
  EXPECT_NEAR(values.at("combined_extra_loss_percent"), 0, 1e-6);
  EXPECT_NEAR(values.at("combined_rise_celsius"), 2, 1e-6);
  EXPECT_EQ(certificate.nodes[0].values.at("combined_write_gb_per_s"), 3);
  EXPECT_EQ(certificate.cluster.values.at("combined_allreduce_gb_per_s"), 90);
}

TEST_F(CombinedGrading, AThermalStragglerIsNamedAndDrainsNothing) {
  of("n2", "gpu1").figures.at("tflops") *= 0.85;
  of("n2", "gpu1").figures.at("final_celsius") += 9;
  EXPECT_THAT(defects(), testing::ElementsAre("n2 gpu1 compute C combined_extra_loss_percent",
                                              "n2 gpu1 thermal C combined_extra_rise_celsius"));
  const MetricValues& values = certificate.nodes[1].devices[1].values;
  EXPECT_NEAR(values.at("combined_extra_loss_percent"), 15, 1e-6);
  EXPECT_NEAR(values.at("combined_behind_percent"), 15, 1.5);
  EXPECT_NEAR(values.at("combined_extra_rise_celsius"), 9, 1e-6);
  EXPECT_TRUE(certificate.convictions.empty());
}

TEST_F(CombinedGrading, AGpuThatAnotherProcessUsedIsNoStraggler) {
  of("n2", "gpu1").figures.at("tflops") *= 0.5;
  of("n2", "gpu1").shared = true;
  EXPECT_THAT(defects(), testing::IsEmpty());
  EXPECT_EQ(certificate.verdict, Ruling::pass);
}

TEST_F(CombinedGrading, OnlyAWrongProductConvictsItsNode) {
  of("n1", "gpu3").outcome = of("n2", "").outcome = of("n2", "", "storage").outcome = Outcome::wrong;
  EXPECT_THAT(defects(), testing::UnorderedElementsAre("n1 gpu3 compute F", "n2 storage F", "network F"));
  ASSERT_EQ(certificate.convictions.size(), 1);
  EXPECT_EQ(certificate.convictions[0].node, "n1");
}

TEST_F(CombinedGrading, AGpuThatHangsExplainsTheAllreducesThatDo) {
  of("n1", "gpu3").outcome = of("n1", "").outcome = of("n2", "").outcome = Outcome::hung;
  EXPECT_THAT(defects(), testing::ElementsAre("n1 gpu3 compute F"));
  EXPECT_EQ(certificate.convictions.size(), 1);
}

TEST_F(CombinedGrading, SeveralThatHangBesideAStuckAllreduceConvictNone) {
  of("n1", "gpu3").outcome = of("n2", "gpu0").outcome = of("n1", "").outcome = of("n2", "").outcome = Outcome::hung;
  EXPECT_THAT(defects(), testing::ElementsAre("network F"));
  EXPECT_TRUE(certificate.convictions.empty());
}

TEST_F(CombinedGrading, AWorkerThatFailsLeavesItIncomplete) {
  of("n1", "").outcome = Outcome::checker_error;
  EXPECT_THAT(defects(), testing::IsEmpty());
  EXPECT_EQ(certificate.verdict, Ruling::incomplete);
}

}  // namespace
}  // namespace sanity::certify
