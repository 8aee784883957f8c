#include <sys/wait.h>

#include "core/policy/script_environment.hpp"
#include "engine/job_end.hpp"
#include "engine/node/runner.hpp"
#include "engine/node_failure.hpp"
#include "engine/postmortem.hpp"
#include "engine/silent_nodes.hpp"
#include "engine/stall.hpp"
#include "store/incidents.hpp"
#include "store/job_folder.hpp"
#include "store/job_records.hpp"
#include "store/recheck_turns.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class AFailedJob : public OnFakeCluster {
 protected:
  AFailedJob() { slurm.the_job.keep_only(slurm.the_job.nodes); }

  store::RunningJob on(const std::string& node) const {
    return {.id = 7, .node = node, .hostlist = "n[1-4]", .partition = "main", .request = encode_request(request)};
  }

  void script_fails() {
    examine_after_script(slurm, config, on("n1"), exit_1, follow, [] {});
  }
  void epilog(const std::string& node, int status = 0) { look_into_end(slurm, config, on(node), status, follow); }
  bool falls_silent(const std::string& node) { return look_into_silence(slurm, config, on("n1"), node, follow); }

  void slurm_requeues() {
    slurm.the_job.state = "COMPLETING";
    slurm.the_job.restart = 1;
    store::JobFolder(7, config.run_dir).set(store::Mark::task_killed);
  }

  Record stored(const std::string& node = "n1") const {
    return store::JobRecords(config.state_dir).read(7, 0, Stage::postmortem, node).value_or(Record());
  }

  std::ptrdiff_t runs_of_active_checks() const {
    return std::ranges::count(slurm.hardware.commands, Task::measure, &Command::task);
  }

  static constexpr int exit_1 = W_EXITCODE(1, 0);
  Request request{.checks = {"gemm", "allreduce"}};
  int followed = 0;
  FollowRestart follow = [this](const Restart&) { ++followed; };
};

TEST_F(AFailedJob, OnSoundHardwareDrainsNothingAndIsNotRestarted) {
  request.watch = Watch::restart;
  slurm.hardware.aftermaths["n3"].failures = {{.status = exit_1, .rank = 2}};
  script_fails();
  EXPECT_THAT(drained_nodes(), IsEmpty());
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_THAT(slurm.output, HasSubstr("sanity-check: the program failed: rank 2 of step 0, on n3,"));
  EXPECT_THAT(admin_comment(), HasSubstr("[sanity-verdict#0 program rank 2"));
}

class AHungJob : public AFailedJob {
 protected:
  AHungJob() {
    request = {.watch = Watch::restart};
    store::JobFolder(7, config.run_dir).begin();
  }

  Delivery watch_asks_to_end(HangKind kind) {
    return deliver(slurm, config, on("n1"), {0, {"sanity-check: it hangs"}, {kind, {"n3"}, "rank 2 is at fault"}});
  }
  void is_ended_for(HangKind kind) {
    ASSERT_EQ(watch_asks_to_end(kind), Delivery::over);
    ASSERT_THAT(slurm.ended_scripts, ElementsAre(7));
    script_fails();
  }
};

TEST_F(AHungJob, OnSoundHardwareIsRestartedWithNoDrainAndNoPlaceAtTheHead) {
  is_ended_for(HangKind::host);
  EXPECT_GT(runs_of_active_checks(), 0);
  EXPECT_THAT(drained_nodes(), IsEmpty());
  EXPECT_EQ(slurm.the_job.restart, 1);
  EXPECT_NE(slurm.the_job.priority, head_priority);
  EXPECT_THAT(slurm.output, HasSubstr("the program failed: it hung: rank 2 is at fault; the hardware passed every"));
  EXPECT_THAT(parse_restart_log(admin_comment()).stalls, ElementsAre(HangKind::host));
}

TEST_F(AHungJob, HasRootDrainTheNodeThatIsBadAndNotTheOneThatItAccused) {
  slurm.hardware.gpus["n2"] = Ailment::hung;
  is_ended_for(HangKind::gpu);
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
  EXPECT_EQ(slurm.the_job.restart, 1);
  EXPECT_THAT(slurm.the_job.restart_log.stalls, IsEmpty());
}

TEST_F(AHungJob, IsNotRestartedForTheSameFaultOfItsProgramTwice) {
  slurm.the_job.restart_log.stalls = {HangKind::mismatch};
  is_ended_for(HangKind::mismatch);
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_THAT(slurm.output, HasSubstr("has now had this fault twice"));
}

TEST_F(AHungJob, IsRestartedForAnotherFaultOfItsProgram) {
  slurm.the_job.restart_log.stalls = {HangKind::host};
  is_ended_for(HangKind::mismatch);
  EXPECT_EQ(slurm.the_job.restart, 1);
}

TEST_F(AHungJob, InANetworkThatRootFindsSoundIsNotTheProgramsFault) {
  is_ended_for(HangKind::network);
  EXPECT_EQ(stored().verdict.cause, JobCause::unknown);
  EXPECT_EQ(slurm.the_job.restart, 1);
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AHungJob, IsLeftAloneWhileSuspendedInAnotherTryAndWhereItCouldNotStartAgain) {
  slurm.the_job.state = "SUSPENDED";
  EXPECT_EQ(watch_asks_to_end(HangKind::host), Delivery::suspended);
  slurm.the_job.state = "RUNNING";
  slurm.the_job.restart = 1;
  EXPECT_EQ(watch_asks_to_end(HangKind::host), Delivery::over);
  EXPECT_EQ(slurm.output, "");
  slurm.the_job.restart = 0;
  slurm.the_job.requeue_allowed = false;
  EXPECT_EQ(watch_asks_to_end(HangKind::host), Delivery::left_running);
  slurm.the_job.requeue_allowed = true;
  config.policy.mode = Mode::observe;
  EXPECT_EQ(watch_asks_to_end(HangKind::host), Delivery::left_running);
  EXPECT_THAT(slurm.ended_scripts, IsEmpty());
}

TEST_F(AFailedJob, OnABadGpuDrainsThatNodeAndStaysFailed) {
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  script_fails();
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_THAT(stored().verdict.nodes, ElementsAre("n2"));
  EXPECT_THAT(slurm.output, HasSubstr("the hardware failed: n2: gemm gpu0 wrong result: bit 3\n  Drained: n2.\n"));
}

TEST_F(AFailedJob, IsRestartedAfterAHardwareVerdictIfItAsked) {
  request.watch = Watch::restart;
  request.on_fail = OnFail::warn;
  slurm.hardware.gpus["n2"] = Ailment::hung;
  script_fails();
  EXPECT_EQ(slurm.the_job.restart, 1);
  EXPECT_EQ(followed, 1);
  EXPECT_TRUE(slurm.at_head);
  EXPECT_EQ(script_start(slurm.the_job.restart_log, 1).earlier_starts, 1);
  EXPECT_THAT(admin_comment(), HasSubstr("[sanity#0 requeued while it ran, n2: gemm"));
  EXPECT_THAT(admin_comment(), HasSubstr("[sanity-verdict#0 hardware n2: gemm"));
}

TEST_F(AFailedJob, IsNotRestartedBeyondItsLimit) {
  request.watch = Watch::restart;
  request.max_restarts = 0;
  slurm.hardware.gpus["n2"] = Ailment::hung;
  script_fails();
  EXPECT_EQ(slurm.the_job.state, "RUNNING");
  EXPECT_THAT(slurm.output, HasSubstr("It reached its restart limit"));
}

TEST_F(AFailedJob, InObserveModeGetsItsVerdictAndNothingElseHappens) {
  config.policy.mode = Mode::observe;
  request.watch = Watch::restart;
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  script_fails();
  EXPECT_THAT(drained_nodes(), IsEmpty());
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_THAT(slurm.output, HasSubstr("the hardware failed: n2"));
  EXPECT_THAT(slurm.output, HasSubstr("would have drained n2"));
}

TEST_F(AFailedJob, KeepsItsVerdictWhenSlurmTakesNoChange) {
  slurm.broken = {"drain", "write_restart_log"};
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  script_fails();
  EXPECT_EQ(stored().verdict.cause, JobCause::hardware);
  EXPECT_THAT(slurm.output, HasSubstr("Not drained"));
}

TEST_F(AFailedJob, ThatWasCancelledCostsNoRun) {
  slurm.the_job.state = "COMPLETING";
  script_fails();
  epilog("n1", exit_1);
  EXPECT_THAT(slurm.launches, IsEmpty());
  EXPECT_EQ(slurm.output, "");
}

TEST_F(AFailedJob, WhoseAgentsCannotStartIsNotSaidToHavePassed) {
  slurm.broken = {"start_step"};
  script_fails();
  EXPECT_THAT(slurm.output, HasSubstr("no cause was found: the hardware could not be cleared"));
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AFailedJob, GoesThroughTheDaemonsFirstWhereOneRuns) {
  slurm.daemons = true;
  slurm.broken = {"start_step"};
  script_fails();
  using enum slurm::Placement;
  EXPECT_THAT(slurm.launches, ElementsAre(by_daemons, outside_job, outside_job));
}

TEST_F(AFailedJob, OfAnArrayOfBuggyTasksIsRecheckedOnlyAFewTimes) {
  slurm.the_job.array_id = "5";
  for (int task = 0; task < 30; ++task) {
    slurm.the_job.array_task = std::to_string(task);
    slurm.the_job.restart_log = {};
    script_fails();
  }
  // A window may end meanwhile.
  EXPECT_GE(runs_of_active_checks(), store::rechecks_of_an_array);
  EXPECT_LE(runs_of_active_checks(), 2 * store::rechecks_of_an_array);
  EXPECT_THAT(slurm.output, HasSubstr("the active checks were not repeated"));
}

TEST_F(AFailedJob, OfSrunGetsItsVerdictFromItsFirstNodesEpilog) {
  slurm.the_job.batch = false;
  slurm.the_job.state = "COMPLETING";
  slurm.the_job.state_reason = "NonZeroExitCode";
  slurm.hardware.gpus["n3"] = Ailment::wrong;
  epilog("n4", exit_1);
  EXPECT_THAT(slurm.launches, IsEmpty());
  epilog("n1", exit_1);
  EXPECT_THAT(drained_nodes(), ElementsAre("n3"));
  EXPECT_THAT(slurm.accounted, HasSubstr("[sanity-verdict#0 hardware n3: gemm"));
}

TEST_F(AFailedJob, WhoseNodeSlurmGaveUpAvoidsItAndTheNodeHasACrashOnRecord) {
  slurm.nodes["n1"] = {.out_of_service = true, .reason = "Not responding", .down = true, .died = true};
  slurm_requeues();
  epilog("n4");
  EXPECT_THAT(slurm.output, HasSubstr("a node failed: n1 is down: Not responding"));
  EXPECT_THAT(slurm.excluded, ElementsAre("n1"));
  EXPECT_EQ(slurm.nodes["n1"].reason, "Not responding");
  EXPECT_THAT(stored("n4").crashed, ElementsAre("n1"));
  EXPECT_EQ(runs_of_active_checks(), 0);
}

TEST_F(AFailedJob, WhoseNodeAnAdministratorSetDownCountsNoCrash) {
  slurm.nodes["n2"] = {.out_of_service = true, .reason = "new cable", .down = true};
  slurm_requeues();
  epilog("n1");
  EXPECT_EQ(stored().verdict.cause, JobCause::node_failure);
  EXPECT_THAT(stored().crashed, IsEmpty());
}

TEST_F(AFailedJob, ThatWasPreemptedIsToldSoAndOneThatWasOnlyRequeuedIsToldNothing) {
  slurm_requeues();
  epilog("n1");
  EXPECT_EQ(slurm.output, "");
  slurm.the_job.preempted = true;
  epilog("n1");
  EXPECT_THAT(slurm.output, HasSubstr("the job was preempted"));
  EXPECT_THAT(stored().crashed, IsEmpty());
}

TEST_F(AFailedJob, WhoseNeighboursDaemonAloneIsDeadHearsNothing) {
  slurm.broken = {"job", "node_states"};
  EXPECT_FALSE(falls_silent("n2"));
  EXPECT_EQ(slurm.failed_calls, 0);
  EXPECT_EQ(slurm.output, "");
}

TEST_F(AFailedJob, WhoseSilentNodeAnotherStillReachesDrainsNothing) {
  slurm.dead = {"n2"};
  slurm.hardware.witness_reaches_all = true;
  EXPECT_FALSE(falls_silent("n2"));
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AFailedJob, WhoseNodesDieIsWarnedAndTheyComeBackIfOnlyTheNetworkWasAway) {
  slurm.dead = {"n2", "n3"};
  EXPECT_TRUE(falls_silent("n2"));
  EXPECT_THAT(drained_nodes(), ElementsAre("n2", "n3"));
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_THAT(slurm.output, HasSubstr("while the job runs, a node failed: n2 stopped answering"));
  slurm.dead = {};
  slurm.nodes["n3"].reason = "an administrator's";
  take_back_silence(slurm, config, on("n1"));
  EXPECT_THAT(drained_nodes(), ElementsAre("n3"));
}

TEST_F(AFailedJob, GetsNoSilentNodeBackThatRebootedOrFailedMeanwhileOrCannotBeLookedAt) {
  slurm.the_job.keep_only(slurm.hardware.network.nodes);
  store::RunningJob here = on("n1");
  here.hostlist = "n[1-8]";
  slurm.dead = {"n2", "n3", "n4", "n5"};
  look_into_silence(slurm, config, here, "n2", follow);
  slurm.dead = {};
  slurm.hardware.aftermaths["n3"].presence = Presence::rebooted;
  slurm.hardware.answer = [](const Command&) {
    Measurements seen = unmeasured({"gpu"}, "n4", "the worker crashed");
    seen.push_back({.check = "gpu", .node = "n5", .outcome = Outcome::hung});
    return seen;
  };
  take_back_silence(slurm, config, here);
  EXPECT_THAT(drained_nodes(), ElementsAre("n3", "n4", "n5"));
  EXPECT_THAT(slurm.output, HasSubstr("Back in service: n2\n"));
}

TEST_F(AFailedJob, GetsASilentNodeBackOnlyOnceItsAgentAnswers) {
  slurm.dead = {"n2"};
  falls_silent("n2");
  slurm.dead = {};
  slurm.broken = {"start_step"};
  take_back_silence(slurm, config, on("n1"));
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
  slurm.broken = {};
  take_back_silence(slurm, config, on("n1"));
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

TEST_F(AFailedJob, IsWarnedOnceOfANodeThatStaysSilentAndAgainIfItFallsSilentAnew) {
  slurm.dead = {"n2"};
  falls_silent("n2");
  slurm.output = "";
  EXPECT_TRUE(falls_silent("n2"));
  EXPECT_EQ(slurm.output, "");
  slurm.dead = {};
  take_back_silence(slurm, config, on("n1"));
  slurm.dead = {"n2"};
  falls_silent("n2");
  EXPECT_THAT(drained_nodes(), ElementsAre("n2"));
}

TEST_F(AFailedJob, WithNoWitnessHasNoNodeDrainedForAShortSilence) {
  slurm.broken = {"start_step"};
  for (const int probes : {1, 2, 3}) {
    slurm.dead = {"n2"};
    slurm.probes_until_back = probes;
    EXPECT_FALSE(falls_silent("n2")) << probes;
  }
  slurm.dead = {"n2"};
  EXPECT_TRUE(falls_silent("n2"));
}

TEST_F(AFailedJob, HasNoNodeSetDownThatAnswersByThen) {
  request.watch = Watch::restart;
  slurm.dead = {"n2"};
  slurm.probes_until_back = 2;
  falls_silent("n2");
  EXPECT_EQ(slurm.the_job.restart, 1);
  EXPECT_FALSE(slurm.nodes["n2"].down);
}

TEST_F(AFailedJob, HasNoNodeDrainedForASlowLinkThatItsOwnerCouldBeLoading) {
  slurm.hardware.network.ill["n2"] = Ailment::slow;
  script_fails();
  EXPECT_THAT(drained_nodes(), IsEmpty());
  EXPECT_THAT(slurm.output, HasSubstr("slow"));
}

TEST_F(AFailedJob, IsNotExaminedIntoItsTimeLimit) {
  slurm.the_job.end_time = std::time(nullptr) + 3;
  script_fails();
  EXPECT_EQ(runs_of_active_checks(), 0);
  EXPECT_THAT(slurm.output, HasSubstr("no cause was found: the hardware could not be cleared"));
}

TEST_F(AFailedJob, WhoseScriptExitedWellAfterAnOutOfMemoryKillIsToldOfThat) {
  store::JobFolder(7, config.run_dir).set(store::Mark::task_killed);
  slurm.the_job.state = "COMPLETING";
  slurm.the_job.state_reason = "OutOfMemory";
  slurm.hardware.aftermaths["n1"].oom_kills = 1;
  epilog("n1");
  EXPECT_THAT(slurm.output, HasSubstr("it ran out of memory on n1"));
}

TEST_F(AFailedJob, DoesNotBlameASpareThatWentDownAfterItWasGivenBack) {
  request.spares = 1;
  slurm.nodes["n4"] = {.out_of_service = true, .reason = "fans", .since = std::time(nullptr) - 3600, .down = true};
  slurm_requeues();
  epilog("n1");
  EXPECT_EQ(slurm.output, "");
  slurm.nodes["n4"].since = std::time(nullptr);
  epilog("n1");
  EXPECT_THAT(slurm.output, HasSubstr("n4 is down"));
}

TEST_F(AFailedJob, ThatCompletedBeforeARebootIsNoCrash) {
  slurm.the_job.state = "COMPLETED";
  report_own_crash(slurm, config, {on("n1")}, follow);
  EXPECT_THAT(stored().crashed, IsEmpty());
  slurm.the_job.state = "NODE_FAIL";
  report_own_crash(slurm, config, {on("n1")}, follow);
  EXPECT_THAT(stored().crashed, ElementsAre("n1"));
}

TEST_F(AFailedJob, ThatAskedForRestartsHasItsDeadNodeSetDownBeforeTheRequeue) {
  request.watch = Watch::restart;
  slurm.dead = {"n2"};
  script_fails();
  EXPECT_EQ(slurm.the_job.restart, 1);
  EXPECT_TRUE(slurm.nodes["n2"].down);
  EXPECT_FALSE(slurm.downed_too_late);
}

TEST_F(AFailedJob, IsLeftToSlurmIfItsDeadNodeHasOtherJobs) {
  request.watch = Watch::restart;
  slurm.dead = {"n2", "n3"};
  slurm.busy = {"n3"};
  EXPECT_TRUE(falls_silent("n2"));
  EXPECT_EQ(slurm.the_job.restart, 0);
  EXPECT_FALSE(slurm.nodes["n2"].down || slurm.nodes["n3"].down);
  EXPECT_THAT(slurm.output, HasSubstr("n3 would have to be marked down, and it has other jobs"));
}

TEST(Crashes, CountTowardRepeatOffendersOnceForAllTheJobsThatTellOfOne) {
  store::NodeIncidents incidents;
  const auto offence = [&] { return store::make_node_summary(incidents, {}, 1'000'000).repeat_offender; };
  for (const std::int64_t time : {100'000, 100'001, 100'300, 200'000}) {
    const auto filed = store::incidents_in({.stage = Stage::postmortem, .time = time, .crashed = {"n1"}});
    incidents.insert(incidents.end(), filed.begin(), filed.end());
  }
  EXPECT_EQ(offence(), "");
  incidents.push_back({store::IncidentKind::drained, "n1", 300'000});
  EXPECT_EQ(offence(), "drained or crashed 3 times in 30 days");
}

}  // namespace
}  // namespace sanity::engine
