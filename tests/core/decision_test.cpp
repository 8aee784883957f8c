#include "core/policy/decision.hpp"

#include <gmock/gmock.h>

namespace sanity {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

Finding on(const std::string& node, Verdict verdict, const std::string& summary = "slow 512 TFLOP/s, peers 716") {
  Finding finding{.check = "gemm", .node = node, .device = "gpu3", .verdict = verdict};
  parse_summary(summary, finding);
  return finding;
}

class Deciding : public testing::Test {
 protected:
  Decision on_slow_n2() const { return decide({on("n1", Verdict::pass), on("n2", Verdict::slow)}, plan, job); }

  void expect_stop_because(const std::string& note) const {
    const Decision decision = on_slow_n2();
    EXPECT_EQ(decision.action, JobAction::stopped);
    EXPECT_THAT(decision.notes, Contains(HasSubstr(note)));
    EXPECT_THAT(decision.drains, ElementsAre(Field(&Drain::node, "n2")));
  }

  Plan plan{.mode = Mode::enforce, .max_restarts = 2};
  JobStanding job{.id = 4711, .node_count = 4};
};

TEST_F(Deciding, AScriptThatGaveNoAnswerExcusesNoSlowGpu) {
  const Finding silent{.check = "host", .node = "n2", .verdict = Verdict::fault, .reason = Reason::not_ready};
  EXPECT_THAT(decide({silent, on("n2", Verdict::slow)}, plan, job).drains, ElementsAre(Field(&Drain::node, "n2")));
}

TEST_F(Deciding, OnlyAFailureThatRootMeasuredGoesToTheHeadOfTheQueue) {
  plan.requeue_to_head = true;
  EXPECT_TRUE(on_slow_n2().to_head);
  const Decision timed_out = decide({out_of_time(plan)}, plan, job);
  EXPECT_EQ(timed_out.action, JobAction::requeued);
  EXPECT_FALSE(timed_out.to_head);
}

TEST_F(Deciding, TheFailedNodeAloneIsDrainedAndTheJobRequeued) {
  const Decision decision = on_slow_n2();
  ASSERT_THAT(decision.drains, ElementsAre(Field(&Drain::node, "n2")));
  EXPECT_EQ(decision.drains[0].reason, "sanity: gemm gpu3 slow 512 TFLOP/s, peers 716 (job 4711)");
  EXPECT_EQ(decision.action, JobAction::requeued);
  EXPECT_EQ(decision.reason, "n2: gemm gpu3 slow 512 TFLOP/s, peers 716");
}

TEST_F(Deciding, TheWorstFindingLeadsTheReasonAndADrillIsMarked) {
  Finding wrong = on("n2", Verdict::fault, "wrong result");
  wrong.drill = "wrong-gemm";
  EXPECT_THAT(decide({on("n2", Verdict::slow), wrong}, plan, job).drains,
              ElementsAre(Field(&Drain::reason, "sanity: gemm gpu3 wrong result, +1 more (drill, job 4711)")));
}

TEST_F(Deciding, WarningsAndInconclusiveChecksLetTheJobRun) {
  const Findings findings = {on("n1", Verdict::warn), on("n2", Verdict::inconclusive), on("n3", Verdict::skipped)};
  EXPECT_FALSE(fails(findings, plan));
  EXPECT_EQ(decide(findings, plan, job).action, JobAction::ran);
}

TEST_F(Deciding, AStrictSiteRequeuesAnInconclusiveJobAndDrainsNothing) {
  plan.on_inconclusive = OnInconclusive::fail;
  const Decision decision = decide({on("n2", Verdict::inconclusive)}, plan, job);
  EXPECT_EQ(decision.action, JobAction::requeued);
  EXPECT_THAT(decision.drains, IsEmpty());
}

TEST_F(Deciding, RunningOutOfTimeAppliesThePolicyAndDrainsNothing) {
  const Decision decision = decide({out_of_time(plan)}, plan, job);
  EXPECT_EQ(decision.action, JobAction::requeued);
  EXPECT_THAT(decision.drains, IsEmpty());
}

TEST_F(Deciding, StopStillDrains) {
  plan.on_fail = OnFail::stop;
  expect_stop_because("on-fail=stop");
}

TEST_F(Deciding, WarnRunsTheJobAndStillDrains) {
  plan.on_fail = OnFail::warn;
  EXPECT_EQ(on_slow_n2().action, JobAction::ran);
  EXPECT_EQ(on_slow_n2().drains.size(), 1U);
}

TEST_F(Deciding, WarnDoesNotGetPastARequiredCheckEvenByATimeout) {
  plan.on_fail = OnFail::warn;
  plan.required = {"gemm"};
  EXPECT_EQ(on_slow_n2().action, JobAction::requeued);
  EXPECT_EQ(decide({out_of_time(plan)}, plan, job).action, JobAction::requeued);
}

TEST_F(Deciding, TheLastAllowedRestartHappensAndTheNextDoesNot) {
  job.earlier_failures.resize(1);
  EXPECT_EQ(on_slow_n2().action, JobAction::requeued);
  job.earlier_failures.resize(2);
  expect_stop_because("max-restarts=2");
}

TEST_F(Deciding, AnInteractiveJobIsStopped) {
  job.batch = false;
  expect_stop_because("srun or salloc");
}

TEST_F(Deciding, AJobThatForbidsRequeuesIsStopped) {
  job.requeue_allowed = false;
  expect_stop_because("--no-requeue");
}

TEST_F(Deciding, AJobThatWouldWaitForTheDrainedNodeIsStopped) {
  job.required_nodes = {"n1"};
  EXPECT_EQ(on_slow_n2().action, JobAction::requeued);
  job.required_nodes = {"n1", "n2"};
  expect_stop_because("--nodelist names n2");
}

TEST_F(Deciding, WhenNearlyAllNodesFailAlikeNoneIsDrained) {
  Findings findings = {on("n1", Verdict::slow), on("n2", Verdict::slow), on("n3", Verdict::slow)};
  EXPECT_EQ(decide(findings, plan, job).drains.size(), 3U);
  findings.push_back(on("n4", Verdict::slow));
  EXPECT_THAT(decide(findings, plan, job).drains, IsEmpty());
  EXPECT_EQ(decide(findings, plan, job).action, JobAction::requeued);
}

TEST_F(Deciding, TheOnlyNodeOfAJobCanBeDrained) {
  job.node_count = 1;
  EXPECT_EQ(decide({on("n1", Verdict::fault)}, plan, job).drains.size(), 1U);
}

TEST_F(Deciding, AWrongResultLeadsBothReasonsOfItsNode) {
  const Drain drain =
      decide({on("n2", Verdict::fault, "hung in product 3"), on("n2", Verdict::fault, "wrong result: bit 3")}, plan,
             job)
          .drains.at(0);
  EXPECT_EQ(drain.reason, "sanity: gemm gpu3 wrong result: bit 3, +1 more (job 4711)");
  EXPECT_EQ(drain.short_reason, "sanity: gemm wrong result; see sanity-check report (job 4711)");
}

TEST_F(Deciding, AFailureOfTheFabricIsAvoidedOnceAndHeldTheSecondTime) {
  const Findings fabric = {{.check = "allreduce",
                            .verdict = Verdict::fault,
                            .blame = Blame::fabric,
                            .place = "switch s2",
                            .suspects = {"n3", "n4"}}};
  job.usable_nodes = {"n1", "n2", "n3", "n4", "n5"};
  EXPECT_THAT(decide(fabric, plan, job).avoid, IsEmpty());
  job.usable_nodes.emplace_back("n6");
  job.earlier_failures = {RestartEntry{.reason = "n7: gemm gpu0 slow"}.failures()};
  const Decision first = decide(fabric, plan, job);
  EXPECT_EQ(first.action, JobAction::requeued);
  EXPECT_THAT(first.avoid, ElementsAre("n3", "n4"));
  EXPECT_THAT(first.drains, IsEmpty());

  job.earlier_failures = {RestartEntry{.reason = first.reason}.failures()};
  EXPECT_EQ(decide(fabric, plan, job).action, JobAction::held);
}

TEST_F(Deciding, ATrippedBrakeHoldsOnlyJobsThatAskedOrMustPass) {
  job.brake_tripped = true;
  EXPECT_EQ(on_slow_n2().action, JobAction::ran);
  plan.asked = {"gemm"};
  EXPECT_EQ(on_slow_n2().action, JobAction::held);
  EXPECT_THAT(on_slow_n2().drains, IsEmpty());
}

TEST_F(Deciding, AnObservedCheckHidesNoOtherFailure) {
  plan.observed = {"gemm"};
  const Finding lost{.check = "gpu", .node = "n1", .verdict = Verdict::fault};
  EXPECT_EQ(on_slow_n2().action, JobAction::ran);
  EXPECT_THAT(decide({on("n2", Verdict::fault), lost}, plan, job).drains, ElementsAre(Field(&Drain::node, "n1")));
}

TEST_F(Deciding, ObservingChangesNothingAndSaysWhatEnforcingWould) {
  plan.mode = Mode::observe;
  const Decision decision = on_slow_n2();
  EXPECT_EQ(decision.action, JobAction::ran);
  EXPECT_THAT(decision.drains, IsEmpty());
  EXPECT_THAT(decision.notes, Contains("With enforcement on, sanity-check would have drained n2, requeued the job."));
}

}  // namespace
}  // namespace sanity
