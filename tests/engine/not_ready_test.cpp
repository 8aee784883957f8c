// What becomes of a job, and of its node, when the hardware is sound and the job could still not run.
#include "core/judge/assess.hpp"
#include "core/model/occupant.hpp"
#include "engine/around_job.hpp"
#include "engine/enforce.hpp"
#include "engine/sweep.hpp"
#include "store/job_folder.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {
namespace {

class ANodeThatIsNotReady : public OnFakeCluster {
 protected:
  ANodeThatIsNotReady() {
    config.policy.default_checks = config.sweep.checks = {"gpu"};
    slurm.the_job.user = "ada";
  }

  static Measurement occupied_by(const std::string& user) {
    Reading gpu{"gpu3", {{"own", 1}, {"memory_total_bytes", 80LL << 30}}};
    write_occupants({{.pid = 4242, .bytes = 75LL << 30, .name = "python", .user = user}}, gpu);
    Measurement look{.check = "gpu", .node = "n2", .outcome = Outcome::verified, .readings = {gpu}};
    assess(look, {.in_job = true});
    return look;
  }

  void prolog(const Measurements& measurements) {
    record = {.job = 7, .node = "n2", .measurements = measurements, .findings = judge(measurements, {})};
    const PrologHooks hooks{[&] { slurm_would_drain = true; }};
    EXPECT_FALSE(act_before_job(slurm, config, make_plan(config, {}, "main", 0), record, hooks));
    EXPECT_TRUE(std::filesystem::exists(job_folder(7, config.run_dir) / refusal_file));
  }

  void sweep_n2() {
    sweep(slurm, config, "n2", Clock::now() + 1h,
          [&](const auto&, const Settings&, const WaitLimit&) { return Measurements{occupied_by("bob")}; });
  }

  static Measurement gemm_ends(const std::string& label, Outcome outcome) {
    Measurement gemm = ended(gemm_on("n2", 700), outcome, "in product 3");
    gemm.device.label = label;
    return gemm;
  }

  const std::string why = "gpu gpu3 not ready: 75.0 of 80 GiB held by python (pid 4242) of bob, in no running job";
  Record record;
  bool slurm_would_drain = false;
};

TEST_F(ANodeThatIsNotReady, StaysInServiceAndTheJobGoesElsewhere) {
  prolog({occupied_by("bob")});
  EXPECT_THAT(drained_nodes(), testing::IsEmpty());
  EXPECT_FALSE(slurm_would_drain);
  EXPECT_EQ(std::tie(slurm.the_job.state, slurm.excluded, slurm.at_head), std::tuple("PENDING", Names{"n2"}, true));
  EXPECT_EQ(admin_comment(), "[sanity#0 requeued n2: " + why + "]");
  EXPECT_EQ(slurm.the_job.restart_log.entries.at(0).failures().at(0).reason, Reason::not_ready);
  EXPECT_THAT(slurm.output, testing::AllOf(testing::HasSubstr(why), testing::HasSubstr("not drained")));
}

TEST_F(ANodeThatIsNotReady, GivesNoPriorityToTheOwnerOfTheLeftover) {
  prolog({occupied_by("ada")});
  EXPECT_EQ(std::tie(slurm.the_job.state, slurm.at_head), std::tuple("PENDING", false));
}

TEST_F(ANodeThatIsNotReady, StopsAnSrun) {
  slurm.the_job.batch = false;
  prolog({occupied_by("bob")});
  EXPECT_EQ(slurm.the_job.state, "CANCELLED");
  EXPECT_THAT(drained_nodes(), testing::IsEmpty());
}

TEST_F(ANodeThatIsNotReady, IsNotDrainedBySlurmWhenTheControllerIsAway) {
  slurm.broken = {"job"};
  prolog({occupied_by("bob")});
  EXPECT_FALSE(slurm_would_drain);
}

TEST_F(ANodeThatIsNotReady, IsDrainedIfTheSiteSaysSoAndResumedOnceItIsClear) {
  config.policy.drain_if_not_ready = config.sweep.resume = true;
  prolog({occupied_by("bob")});
  EXPECT_EQ(slurm.drained().at("n2"), "sanity: " + why + " (job 7)");
  EXPECT_EQ(slurm.nodes["n2"].our_drain().value().worst.reason, Reason::not_ready);
  sweep_n2();
  EXPECT_THAT(drained_nodes(), testing::IsEmpty());
}

TEST_F(ANodeThatIsNotReady, IsDrainedByTheSweepOnlyIfItsPartitionSaysSo) {
  sweep_n2();
  config.policy.drain_if_not_ready = true;
  config.partitions = {{"main", {}}};
  sweep_n2();
  EXPECT_THAT(drained_nodes(), testing::IsEmpty());
  std::swap(config.policy.drain_if_not_ready, config.partitions[0].policy.drain_if_not_ready);
  sweep_n2();
  EXPECT_EQ(slurm.drained().at("n2"), "sanity: " + why + " (idle sweep)");
}

TEST_F(ANodeThatIsNotReady, IsStillDrainedForWhatThatDoesNotExplain) {
  const auto drains_beside = [&](const Measurement& other) {
    const Findings findings = judge({occupied_by("bob"), other}, {});
    const auto drains = decide(findings, {.mode = Mode::enforce}, {.id = 7}).drains;
    return drains.empty() ? "" : drains.front().reason;
  };
  EXPECT_EQ(drains_beside(gemm_ends("gpu3", Outcome::hung)), "");
  EXPECT_EQ(drains_beside(gemm_ends("gpu2", Outcome::not_ready)), "");
  EXPECT_THAT(drains_beside(gemm_ends("gpu2", Outcome::hung)), testing::StartsWith("sanity: gemm gpu2 hung"));
  EXPECT_THAT(drains_beside(gemm_ends("gpu3", Outcome::wrong)), testing::StartsWith("sanity: gemm gpu3 wrong"));
}

}  // namespace
}  // namespace sanity::engine
