// A job of eight nodes, two of them spares.
#include "tests/engine/a_job.hpp"

namespace sanity::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class AJobWithSpares : public AJob {
 protected:
  AJobWithSpares() {
    request.spares = 2;
    slurm.the_job.keep_only(slurm.hardware.network.nodes);
  }

  void fail_prolog(const std::string& node) {
    slurm.hardware.gpus[node] = Ailment::wrong;
    slurm.hardware.prologs[node] = PrologState::refused;
    pass_prolog(node);
    EXPECT_FALSE(script_starts);
  }

  void expect_to_run_on(const std::string& hostlist) {
    pass_gate();
    EXPECT_TRUE(script_starts) << step.output;
    EXPECT_EQ(std::tie(slurm.the_job.hostlist, slurm.the_job.restart), std::tuple(hostlist, 0));
    EXPECT_EQ(step.script.nodes, slurm.the_job.nodes);
  }

  void expect_restart() {
    pass_gate();
    EXPECT_FALSE(script_starts);
    EXPECT_EQ(std::tie(slurm.the_job.restart, slurm.the_job.node_count), std::tuple(1, 8U));
  }
};

TEST_F(AJobWithSpares, GivesBackItsSlowestNodesButNeverItsBatchHost) {
  slurm.hardware.tflops = {{"n1", 670}, {"n3", 680}, {"n6", 690}};
  expect_to_run_on("n[1-2,4-5,7-8]");
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AJobWithSpares, GoesOnWithoutANodeThatFailsItsPrologAndOneThatFailsTheGate) {
  fail_prolog("n2");
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
  slurm.hardware.network.ill["n5"] = Ailment::wrong;
  expect_to_run_on("n[1,3-4,6-8]");
  EXPECT_THAT(drained_nodes(), ElementsAre("n2", "n5"));
  EXPECT_EQ(admin_comment(), "");
}

TEST_F(AJobWithSpares, RestartsIfMoreNodesFailThanItHasSpares) {
  for (const char* node : {"n2", "n3", "n4"}) fail_prolog(node);
  expect_restart();
}

TEST_F(AJobWithSpares, RestartsIfMoreFailThanTheSiteLetsItReplace) {
  config.policy.allowance.spares = 1;
  slurm.hardware.gpus = {{"n2", Ailment::wrong}, {"n3", Ailment::wrong}};
  expect_restart();
}

TEST_F(AJobWithSpares, RestartsIfItsBatchHostFails) {
  slurm.hardware.network.ill["n1"] = Ailment::wrong;
  expect_restart();
}

TEST_F(AJobWithSpares, RestartsIfSlurmWillNotTakeABadNodeBack) {
  fail_prolog("n2");
  slurm.broken = {"shrink"};
  expect_restart();
}

TEST_F(AJobWithSpares, NeverRunsOnANodeWhosePrologFailedThoughItPassesNow) {
  slurm.hardware.prologs = {{"n2", PrologState::refused}, {"n3", PrologState::refused}, {"n4", PrologState::refused}};
  expect_restart();
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AJobWithSpares, LosesADrainedNodeEvenIfNoStepCanStart) {
  fail_prolog("n2");
  slurm.broken = for_user.broken = {"start_step"};
  expect_to_run_on("n[1,3-7]");
}

TEST_F(AJobWithSpares, ThatCannotShrinkIsToldSoAndIsRequeuedByABadNodesProlog) {
  slurm.shrinks = false;
  expect_to_run_on("n[1-8]");
  EXPECT_THAT(step.output, HasSubstr("The script gets the first 6 nodes"));
  fail_prolog("n2");
  EXPECT_EQ(slurm.the_job.restart, 1);
}

TEST_F(AJobWithSpares, ThatOnlyWantsAWarningStillLosesItsBadNodeFirst) {
  request.on_fail = OnFail::warn;
  slurm.hardware.gpus["n4"] = Ailment::wrong;
  expect_to_run_on("n[1-3,5-7]");
  EXPECT_THAT(drained_nodes(), ElementsAre("n4"));
}

TEST_F(AJobWithSpares, DrainsNothingAndJumpsNoQueueByLyingAboutItsPrologs) {
  accuse({.kind = MessageKind::saw, .refused = {"n2", "n3", "n4", "elsewhere"}});
  EXPECT_FALSE(script_starts || slurm.at_head);
  EXPECT_THAT(drained_nodes(), IsEmpty());
  EXPECT_THAT(slurm.reserved, IsEmpty());
}

}  // namespace
}  // namespace sanity::engine
