// What becomes of a job and its nodes, from the prolog and from root's side of the gate.
#include <fmt/format.h>

#include "engine/enforce.hpp"
#include "tests/engine/a_job.hpp"

namespace sanity::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// The fault is on n2, and it is the prolog or the gate that sees it.
// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to give a fixture a parameter
class AJobOnABadNode : public AJob, public testing::WithParamInterface<Stage> {
 protected:
  void run() {
    if (GetParam() == Stage::prolog) {
      slurm.hardware.gpus["n2"] = Ailment::wrong;
      pass_prolog("n2");
    } else {
      slurm.hardware.network.ill["n2"] = Ailment::wrong;
      pass_gate();
    }
  }

  void expect_stopped_because(const std::string& why) {
    run();
    EXPECT_FALSE(script_starts);
    EXPECT_EQ(slurm.the_job.restart, restarts);
    // Otherwise it fails by the status of its script.
    EXPECT_EQ(slurm.the_job.state, GetParam() == Stage::prolog ? "CANCELLED" : "RUNNING");
    EXPECT_THAT(step.output, testing::AllOf(HasSubstr("the job was stopped: n2"), HasSubstr(why)));
    EXPECT_THAT(admin_comment(), HasSubstr(fmt::format("[sanity#{} stopped n2: ", restarts)));
    EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
  }

  int restarts = 0;
};

INSTANTIATE_TEST_SUITE_P(SeenBy, AJobOnABadNode, testing::Values(Stage::prolog, Stage::gate),
                         [](const auto& seen) { return std::string(name_of(seen.param)); });

TEST_P(AJobOnABadNode, IsRequeuedToTheHeadAndTheNodeAloneIsDrained) {
  run();
  EXPECT_FALSE(script_starts || prolog_fails);
  EXPECT_EQ(std::tie(slurm.the_job.state, slurm.the_job.restart, slurm.at_head), std::tuple("PENDING", 1, true));
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
  EXPECT_EQ(slurm.nodes["n2"].our_drain().value().worst.reason, Reason::wrong_result);
  EXPECT_THAT(admin_comment(), StartsWith("[sanity#0 requeued n2: "));
}

TEST_P(AJobOnABadNode, RunsIfItOnlyWantsAWarningAndTheNodeIsStillDrained) {
  request.on_fail = OnFail::warn;
  run();
  EXPECT_TRUE(script_starts);
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
}

TEST_P(AJobOnABadNode, IsStoppedIfItAsksForThat) {
  request.on_fail = OnFail::stop;
  expect_stopped_because("--sanity-check-on-fail=stop");
}

TEST_P(AJobOnABadNode, IsStoppedIfItMayNotBeRequeued) {
  slurm.the_job.requeue_allowed = false;
  expect_stopped_because("--no-requeue");
}

TEST_P(AJobOnABadNode, IsStoppedIfItNamesTheNode) {
  slurm.the_job.required_nodes = {"n2"};
  expect_stopped_because("--nodelist");
}

TEST_P(AJobOnABadNode, IsStoppedAtItsRestartLimit) {
  request.max_restarts = restarts = 1;
  run();
  slurm.undrain({"n2"});
  start_again();
  expect_stopped_because("--sanity-check-max-restarts=1");
  EXPECT_THAT(admin_comment(), StartsWith("[sanity#0 requeued n2: "));
}

TEST_P(AJobOnABadNode, RunsWhereTheSiteOnlyObserves) {
  config.policy.mode = Mode::observe;
  run();
  EXPECT_TRUE(script_starts);
  EXPECT_THAT(drained_nodes(), IsEmpty());
  EXPECT_EQ(admin_comment(), "");
}

TEST_P(AJobOnABadNode, IsHeldOnceTheBrakeHasTripped) {
  config.brake.max_nodes = 1;
  slurm.drain({"n8"}, "sanity: gemm gpu0 hung in product 3 (job 6)");
  run();
  EXPECT_EQ(slurm.the_job.state, "REQUEUE_HOLD");
  EXPECT_THAT(drained_nodes(), ElementsAre("n8"));
}

TEST_P(AJobOnABadNode, LeavesAnAdministratorsReasonAndComment) {
  slurm.drain({"n2"}, "new fans");
  slurm.the_job.restart_log.site_text = "billing=7";
  run();
  EXPECT_EQ(slurm.drained().at("n2"), "new fans");
  EXPECT_THAT(admin_comment(), StartsWith("billing=7 [sanity#0 requeued "));
}

TEST_P(AJobOnABadNode, AddsItsWrongResultToOurReasonIfTheNodeWasDrainingAlready) {
  const std::string pending = "sanity: gpu gpu0 row remap pending; reset the GPU (job 6)";
  slurm.drain({"n2"}, pending);
  run();
  EXPECT_EQ(slurm.drained().at("n2"), with_wrong_result_since(pending));
}

TEST_P(AJobOnABadNode, NeverStartsThereWhicheverCallsToSlurmFail) {
  const std::vector<std::set<std::string>> outages = {
      {"node_states"},       {"drain"},        {"write_restart_log"},
      {"requeue", "cancel"}, {"move_to_head"}, {"drain", "allowed_nodes", "usable_nodes"},
      {"drain", "exclude"},  {"reserve"},      {"node_states", "write_restart_log", "requeue", "cancel"}};
  const Job fresh = slurm.the_job;
  for (const auto& outage : outages) {
    slurm.the_job = fresh;
    slurm.undrain({"n2"});
    slurm.failed_calls = 0;
    slurm.reserved.clear();
    slurm.broken = outage;
    store::JobFolder(7, config.run_dir).clear();
    run();
    EXPECT_FALSE(script_starts) << join(outage);
    EXPECT_GT(slurm.failed_calls, 0) << join(outage);
    EXPECT_THAT(drained_nodes(), testing::IsSubsetOf({"n2"})) << join(outage);
  }
}

TEST_F(AJob, WithNoControllerAFaultFailsThePrologAndALowFigureOnlyRefusesTheTasks) {
  config.thresholds.gemm_floors = {{unknown_model, 500}};
  slurm.broken = {"job"};
  for (const Ailment ailment : {Ailment::wrong, Ailment::slow}) {
    slurm.hardware.gpus["n2"] = ailment;
    pass_prolog("n2");
    EXPECT_FALSE(script_starts);
    EXPECT_EQ(prolog_fails, ailment == Ailment::wrong);
  }
}

TEST_F(AJob, WhoseStateRootCannotReadAgainIsStopped) {
  slurm.hardware.gpus["n3"] = Ailment::wrong;
  step.on_hold = [&] { slurm.broken = {"job"}; };
  pass_gate();
  EXPECT_FALSE(script_starts);
  EXPECT_THAT(step.output, HasSubstr("Slurm could not be told"));
}

TEST_F(AJob, ThatAnotherNodeHasHeldIsNotMovedToTheHead) {
  Job& job = slurm.the_job;
  job.state = "PENDING";
  job.state_reason = "job requeued in held state";
  job.restart = 1;
  EXPECT_FALSE(end_try(slurm, {.action = JobAction::requeued, .avoid = {"n2"}, .to_head = true}, job, 0));
  EXPECT_FALSE(slurm.at_head);
  EXPECT_THAT(slurm.excluded, ElementsAre("n2"));
}

TEST_F(AJob, OnHealthyNodesRunsAndRootMeasuresNothing) {
  pass_gate();
  EXPECT_TRUE(script_starts);
  EXPECT_THAT(slurm.hardware.commands, IsEmpty());
}

TEST_F(AJob, ThatMakesUpAFaultRunsAndDrainsNothing) {
  accuse({.kind = MessageKind::saw,
          .findings = {{.check = "gemm", .node = "n3", .verdict = Verdict::fault, .reason = Reason::wrong_result}}});
  EXPECT_TRUE(script_starts);
  EXPECT_THAT(step.output, HasSubstr("did not come back"));
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AJob, WhoseFaultRootCannotRepeatMovesAndDrainsNothing) {
  slurm.hardware.gpus["n3"] = Ailment::wrong;
  slurm.broken = {"start_step"};
  pass_gate();
  EXPECT_FALSE(script_starts || slurm.at_head);
  EXPECT_THAT(slurm.excluded, ElementsAre("n3"));
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AJob, ThatIsCancelledDuringTheConfirmationDrainsNothing) {
  slurm.hardware.gpus["n3"] = Ailment::wrong;
  step.gone = true;
  EXPECT_THROW(pass_gate(), JobGone);
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AJob, BesideOtherWorkASlowLinkOnlyWarns) {
  slurm.hardware.network.ill["n2"] = Ailment::slow;
  slurm.hardware.network.slowdown = 0.7;
  slurm.busy = {"n2"};
  accuse({.kind = MessageKind::broke});
  EXPECT_TRUE(script_starts);
  EXPECT_THAT(step.output, HasSubstr("while other work ran there"));
  slurm.busy.clear();
  accuse({.kind = MessageKind::broke});
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
}

TEST_F(AJob, ThreeBadNodesOfEightEndTheConfirmation) {
  slurm.the_job.nodes = slurm.hardware.network.nodes;
  slurm.the_job.node_count = 8;
  slurm.hardware.gpus = {{"n1", Ailment::wrong}, {"n2", Ailment::wrong}, {"n3", Ailment::wrong}};
  pass_gate();
  EXPECT_THAT(drained_nodes(), ElementsAre("n1", "n2", "n3"));
  EXPECT_EQ(std::ranges::count(slurm.hardware.commands, Task::collect, &Command::task), 0);
}

TEST_F(AJob, ThatDiedOfAFaultIsRequeuedOnlyWhereTheSiteOptsIn) {
  slurm.the_job.state = "FAILED";
  slurm.the_job.state_reason = "NonZeroExitCode";
  for (const bool opted_in : {false, true}) {
    config.policy.requeue_after_fault = opted_in;
    Record record{
        .job = 7,
        .stage = Stage::epilog,
        .node = "n2",
        .findings = {{.check = "kernel-log", .node = "n2", .verdict = Verdict::fault, .cause = Cause::hardware}}};
    EXPECT_EQ(enforce_after_job(slurm, config, make_plan(config, request, "main", 0), record).has_value(), opted_in);
    EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
    EXPECT_EQ(slurm.the_job.state, opted_in ? "PENDING" : "FAILED");
  }
}

}  // namespace
}  // namespace sanity::engine
