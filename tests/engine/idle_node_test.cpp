// Retests and the idle sweep.
#include "base/files.hpp"
#include "engine/drains.hpp"
#include "engine/node/sweep_lock.hpp"
#include "engine/sweep.hpp"
#include "store/running_jobs.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {
namespace {

class AnIdleNode : public OnFakeCluster {
 protected:
  AnIdleNode() { config.sweep = {.checks = {"gemm"}, .resume = true}; }

  void run_sweep() {
    sweep(slurm, config, "n1", Clock::now() + std::chrono::hours(1),
          [&](const auto& checks, const Settings&, const WaitLimit&) { return slurm.hardware.measure("n1", checks); });
  }

  bool is_resumed_by_the_sweep(const std::string& reason) {
    slurm.drain({"n1"}, reason);
    run_sweep();
    return !slurm.nodes["n1"].out_of_service;
  }

  Names partners_for(const std::string& reason) {
    slurm.last_reserved.clear();
    slurm.drain({"n1"}, reason);
    EXPECT_TRUE(retest(slurm, config, "n1", {}, RetestGoal::resume).record.resumed) << reason;
    EXPECT_THAT(slurm.reserved, testing::IsEmpty());
    return slurm.last_reserved;
  }
};

TEST_F(AnIdleNode, IsDrainedByTheSweepIfItFailsAndNotWhileItHasAJob) {
  slurm.hardware.gpus["n1"] = Ailment::hung;
  slurm.nodes["n1"].unused = false;
  run_sweep();
  EXPECT_THAT(drained_nodes(), testing::IsEmpty());
  slurm.nodes["n1"].unused = true;
  run_sweep();
  EXPECT_EQ(slurm.drained().at("n1"), "sanity: gemm gpu0 hung in product 3 (idle sweep)");
}

TEST_F(AnIdleNode, IsResumedByTheSweepOnlyAfterADrainOfOursThatIsNoWrongResult) {
  EXPECT_TRUE(is_resumed_by_the_sweep("sanity: gemm gpu0 hung in product 3 (job 7)"));
  EXPECT_TRUE(is_resumed_by_the_sweep("sanity: gpu fault; see sanity-check report (job 7)"));
  EXPECT_FALSE(is_resumed_by_the_sweep("new fans"));
  EXPECT_FALSE(is_resumed_by_the_sweep("sanity: gemm gpu0 wrong result: bit 3 (job 7)"));
  EXPECT_FALSE(is_resumed_by_the_sweep("sanity: gemm fault; see sanity-check report (job 7)"));
}

TEST_F(AnIdleNode, ThatWasOnlyCutOffIsResumedWhateverTheSiteSaysAndOneThatRebootedIsNot) {
  config.sweep.resume = false;
  config.sysroot = folder.path();
  slurm.drain({"n1"}, "sanity: host stopped answering (job 7)");
  slurm.set_down({"n1"}, "");
  slurm.nodes["n1"].since -= 600;
  replace_file(config.sysroot / "proc/uptime", "300.5 9.0", false);
  run_sweep();
  EXPECT_THAT(drained_nodes(), testing::ElementsAre("n1"));
  replace_file(config.sysroot / "proc/uptime", "90000.5 9.0", false);
  run_sweep();
  EXPECT_THAT(drained_nodes(), testing::IsEmpty());
  EXPECT_FALSE(slurm.nodes["n1"].down);
}

TEST_F(AnIdleNode, ThatRebootedIsNotTakenForCutOffWhenATicketRenewsItsReason) {
  config.sweep.resume = false;
  config.sysroot = folder.path();
  replace_file(config.sysroot / "proc/uptime", "300.5 9.0", false);
  EXPECT_FALSE(is_resumed_by_the_sweep("INC42 sanity: host stopped answering (job 7)"));
}

TEST_F(AnIdleNode, IsDrainedAlthoughOldDrainsHaveJustBeenGivenTickets) {
  config.shared_dir = folder.path() / "shared";
  fs::create_directories(config.shared_dir);
  config.brake = {.max_nodes = 2, .max_percent = 100};
  slurm.drain({"n2", "n3"}, "INC42 sanity: gemm gpu0 hung in product 3 (job 7)");
  EXPECT_THAT(drain_nodes(slurm, config, 0, {{"n1", "sanity: gemm gpu0 hung in product 3 (job 8)"}}).drained,
              testing::ElementsAre("n1"));
}

TEST_F(AnIdleNode, BurnsForAMinuteAtMostHoweverLongTheSitesScriptsMakeTheSweep) {
  retest(slurm, config, "n1", {"burn"}, RetestGoal::test, {Clock::now() + std::chrono::hours(1)});
  EXPECT_EQ(slurm.hardware.commands.front().settings.at("burn.seconds"), 60);
}

TEST_F(AnIdleNode, ForgetsAJobWhoseEpilogDidNotRun) {
  const store::RunningJobs running(config);
  running.add({.id = 7});
  slurm.nodes["n1"].unused = false;
  run_sweep();
  EXPECT_TRUE(running.find(7));
  slurm.nodes["n1"].unused = true;
  run_sweep();
  EXPECT_FALSE(running.find(7));
}

TEST_F(AnIdleNode, KeepsItsWrongResultWhenItIsDrainedWithFourOthers) {
  Findings findings;
  for (const char* node : {"n1", "n2", "n3", "n4", "n5"})
    findings.push_back({.check = "gemm",
                        .node = node,
                        .verdict = Verdict::fault,
                        .reason = findings.empty() ? Reason::wrong_result : Reason::hung});
  drain_nodes(slurm, config, 0, decide(findings, {.mode = Mode::enforce}, {.id = 7, .node_count = 8}).drains);
  EXPECT_THAT(retest(slurm, config, "n1", {}, RetestGoal::resume_unattended).refusal,
              testing::HasSubstr("wrong result"));
  EXPECT_TRUE(retest(slurm, config, "n2", {}, RetestGoal::resume_unattended).record.resumed);
}

TEST_F(AnIdleNode, GetsPartnersOnlyIfItFailedBesideOthers) {
  EXPECT_EQ(partners_for("sanity: gemm gpu0 slow 512 TFLOP/s, peers 716 (job 7)").size(), 2U);
  EXPECT_EQ(partners_for("sanity: allreduce hung in round 2, with n2 and n3 (job 7)").size(), 2U);
  EXPECT_EQ(partners_for("sanity: gemm gpu0 slow 412 TFLOP/s, floor 500 (job 7)").size(), 0U);
  EXPECT_EQ(partners_for("sanity: gpu gpu0 thermal slowdown in hardware, sustained (job 7)").size(), 0U);
}

TEST_F(AnIdleNode, StaysDrainedWhileItIsSlowBesideItsPartners) {
  slurm.hardware.gpus["n1"] = Ailment::slow;
  slurm.drain({"n1"}, "sanity: gemm gpu0 slow 350 TFLOP/s, peers 700 (job 7)");
  EXPECT_EQ(retest(slurm, config, "n1", {}, RetestGoal::resume).refusal, "gemm gpu0 slow 350 TFLOP/s, peers 700");
  EXPECT_THAT(drained_nodes(), testing::ElementsAre("n1"));
}

TEST_F(AnIdleNode, IsSweptByOneAtATime) {
  const SweepLock running(config);
  EXPECT_THROW(run_sweep(), std::system_error);
}

}  // namespace
}  // namespace sanity::engine
