// Rollout's advice, and what its drop-in does once it is installed.
#include <gmock/gmock.h>

#include "tests/report/observed_site.hpp"

namespace sanity::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(ObservedSite, ThresholdsThatAreTooTightAreRefittedAndTheBadNodeStillFails) {
  configure(R"(gemm = { floors = ( { model = "H100"; tflops = 710; } ); };)");
  run_everywhere(716);
  run_job(gpus_of("n2", {500}));

  const CheckAdvice advice = rollout().advice.at(0);
  EXPECT_EQ(advice.readiness, Readiness::refit);
  EXPECT_THAT(advice.failed, ElementsAre("n2"));
  EXPECT_GT(advice.misjudged.size(), 5);
  install_drop_in();
  EXPECT_EQ(config.policy.mode, Mode::enforce);
  EXPECT_EQ(verdicts(gpus_of("n3", {690}), config.thresholds), "pass");
  EXPECT_EQ(verdicts(gpus_of("n2", {500}), config.thresholds), "slow");
}

// The fit sees one draw of a fleet, and is tried on another.
TEST_F(ObservedSite, AWideFleetGetsAToleranceThatDrainsNoneOfItsLikes) {
  add_nodes(200);
  const auto drains_in_new_fleet = [&] {
    Chance other(99);
    int slow = 0;
    for (int node = 0; node < 300; ++node) {
      std::vector<double> figures(8);
      for (double& figure : figures) figure = 716 * (1 + 0.05 * other.normal());
      slow += is_failure(overall(judge(gpus_of("n1", figures), config.thresholds))) ? 1 : 0;
    }
    return slow;
  };
  run_everywhere(716, 0.05);
  ASSERT_GT(drains_in_new_fleet(), 3);
  install_drop_in();
  EXPECT_GT(config.thresholds.gpu_tolerance_percent, 12);
  EXPECT_LE(drains_in_new_fleet(), 1);
}

TEST_F(ObservedSite, ANarrowFleetGetsTheDefaultToleranceAndAFloorBelowBurnsReach) {
  configure("gemm = { gpu_tolerance_percent = 30; };");
  run_everywhere(716);
  install_drop_in();
  EXPECT_EQ(config.thresholds.gpu_tolerance_percent, 8);
  EXPECT_NEAR(floor_of(h100), 0.8 * 716, 3);
}

TEST_F(ObservedSite, AFittedFloorLeavesOtherModelsAsTheyWere) {
  configure(R"(gemm = { floors = ( { model = "A30"; tflops = 77.5; } ); };)");
  run_everywhere(700, 0.01, 0.002, "NVIDIA H200");
  run_job(gpus_of("n1", {480}, "NVIDIA H200 NVL"));
  install_drop_in();
  EXPECT_NEAR(floor_of("NVIDIA H200"), 560, 3);
  EXPECT_EQ(floor_of("NVIDIA H200 NVL"), 0);
  EXPECT_EQ(floor_of("NVIDIA A30"), 77.5);
}

TEST_F(ObservedSite, HalfAFleetThatIsSlowFitsNothingAndIsNotEnforced) {
  for (int node = 1; node <= 20; ++node) run_job(gpus_of(fmt::format("n{}", node), {node % 2 == 0 ? 716.0 : 400.0}));
  EXPECT_THAT(rollout().fitted.floors, IsEmpty());
  EXPECT_EQ(rollout().advice.at(0).readiness, Readiness::keep_observing);
  install_drop_in();
  EXPECT_EQ(config.policy.mode, Mode::observe);
}

TEST_F(ObservedSite, ACheckThatFailsEverywhereGoesOnBeingObservedBesideTheOthers) {
  run_everywhere(716);
  for (int node = 1; node <= 5; ++node)
    run_job({ended({.check = "launch", .node = fmt::format("n{}", node)}, Outcome::hung)});
  install_drop_in();
  EXPECT_EQ(config.policy.mode, Mode::enforce);
  EXPECT_THAT(config.policy.observe_checks, ElementsAre("launch"));
}

TEST_F(ObservedSite, AUsersFiguresTightenNothingAndTheirTextStaysText) {
  for (const double figure : {1e300, -1.0, 5000.0, 5000.0, 5000.0, 5000.0}) {
    const Finding lie{.check = "allreduce", .detail = "\x1b[2J\n};", .value = figure, .by_user = true};
    store({.job = ++job, .stage = Stage::gate, .node = "n1", .time = now, .findings = {lie}});
  }
  run_everywhere(716, 0.01, 0.002, R"(Odd "GPU\ #1)");
  EXPECT_EQ(to_text(rollout()).find('\x1b'), std::string::npos);
  install_drop_in();
  EXPECT_EQ(config.thresholds.network_tolerance_percent, 20);
  EXPECT_THAT(config.thresholds.network_floors, IsEmpty());
  EXPECT_NEAR(floor_of(R"(Odd "GPU\ #1)"), 0.8 * 716, 3);
}

TEST_F(ObservedSite, FalseAlarmsWidenTheNetworksToleranceUnlessOneUserRaisedThemAll) {
  Names users = {"ann", "ann", "ann"};
  for (int run = 0; run < 80; ++run) {
    if (run == 40) {
      EXPECT_EQ(rollout().fitted.thresholds.network_tolerance_percent, 20);
      users[1] = "bob";
    }
    const bool low = run % 4 == 0;
    const Finding claim{
        .check = "allreduce", .verdict = low ? Verdict::slow : Verdict::pass, .value = low ? 78.0 : 90.0 + run % 11};
    store({.job = ++job, .stage = Stage::gate, .node = "n1", .time = now, .findings = {claim}, .user = users[run % 3]});
    if (low)
      store({.job = job,
             .stage = Stage::confirm,
             .node = "n1",
             .time = now,
             .findings = {{.check = "allreduce", .verdict = Verdict::pass}}});
  }
  EXPECT_EQ(rollout().advice.at(0).false_alarms, 20);
  EXPECT_NEAR(rollout().fitted.thresholds.network_tolerance_percent, 27, 1);
}

TEST_F(ObservedSite, AGateThatCouldNotLookEndsNoJobWhereRootCould) {
  configure(R"(policy = { on_inconclusive = "fail"; };)");
  run_everywhere(716);
  const auto run_gates = [&](Verdict roots) {
    for (int run = 0; run < 10; ++run) {
      store({.job = ++job, .stage = Stage::gate, .time = now, .findings = {{.check = "allreduce"}}});
      store({.job = job, .stage = Stage::confirm, .time = now, .findings = {{.check = "allreduce", .verdict = roots}}});
    }
  };
  run_gates(Verdict::pass);
  EXPECT_EQ(rollout().advice.back().readiness, Readiness::often_inconclusive);
  EXPECT_THAT(rollout().observe_checks, IsEmpty());
  run_gates(Verdict::inconclusive);
  EXPECT_THAT(rollout().observe_checks, ElementsAre("allreduce"));
}

TEST_F(ObservedSite, GatesThatCouldNotStartShowNoCheckToBeReady) {
  for (int run = 0; run < 10; ++run) {
    store({.job = ++job, .stage = Stage::gate, .time = now});
    store({.job = job, .stage = Stage::confirm, .time = now, .findings = {{.detail = "no step"}}});
  }
  EXPECT_EQ(rollout().advice.at(0).inconclusive, 10);
  EXPECT_FALSE(rollout().can_enforce);
}

// Each passes today: it is above the built-in floor, and its job has no faster GPU.
TEST_F(ObservedSite, NodesThatOnlyTheDropInWouldDrainAreNamedOrIfManySpared) {
  run_everywhere(716);
  run_job(gpus_of("n2", {555, 555}));
  EXPECT_THAT(rollout().would.drained, IsEmpty());
  EXPECT_THAT(rollout().conclusion, HasSubstr("it will drain n2."));

  for (const char* node : {"n3", "n4", "n5", "n6"}) run_job(gpus_of(node, {555, 555}));
  EXPECT_THAT(rollout().notes, testing::Contains(HasSubstr("n[2-6] would then fail gemm")));
  install_drop_in();
  EXPECT_EQ(verdicts(gpus_of("n2", {555}), config.thresholds), "pass");
  EXPECT_THAT(config.policy.observe_checks, IsEmpty());
}

// The brake's 16 nodes are no limit here.
TEST_F(ObservedSite, MostOfASmallClusterIsNotLeftToBeDrained) {
  add_nodes(2);
  for (int round = 0; round < 5; ++round) run_everywhere(716);
  run_job({ended(gemm_on("n1", 0), Outcome::hung)});
  EXPECT_TRUE(rollout().can_enforce);
  run_job({ended(gemm_on("n2", 0), Outcome::hung)});
  EXPECT_EQ(rollout().conclusion, "Repair first: 2 of 2 nodes would be drained.");
}

TEST_F(ObservedSite, AGroupThatInheritsTheFloorIsNotDrainedByIt) {
  configure(R"(node_groups = ( { nodes = "hot[1-4]"; gemm = { gpu_tolerance_percent = 25; }; },
                               { nodes = "old[1-4]"; gemm = { floors = ( { model = "H100"; tflops = 200; } ); }; } );)");
  run_everywhere(716);
  for (const char* node : {"hot1", "hot2", "hot3", "hot4"}) run_job(gpus_of(node, {560, 560}));
  for (const char* node : {"old1", "old2", "old3", "old4"}) run_job(gpus_of(node, {300, 300}));
  install_drop_in();
  EXPECT_EQ(verdicts(gpus_of("hot1", {560}), config.thresholds), "pass");
  EXPECT_EQ(verdicts(gpus_of("n1", {500}), config.thresholds), "slow");
}

TEST_F(ObservedSite, OneSlowNodeDoesNotLowerItsModelsFloor) {
  run_everywhere(300, 0.01, 0.002, "NVIDIA A100-SXM4-80GB");
  run_job(gpus_of("odd", {350, 350, 350, 350, 350, 350, 350, 350}));
  EXPECT_THAT(rollout().advice.at(0).failed, ElementsAre("odd"));
  install_drop_in();
  EXPECT_EQ(verdicts(gpus_of("odd", {350}), config.thresholds), "slow");
}

TEST_F(ObservedSite, ADropInThatReplacesAnEarlierOneGoesOnEnforcing) {
  scratch.write("site.conf.d/70-rollout.conf", R"(policy = { mode = "enforce"; observe_checks = ["launch"]; };)");
  config = load_config(config.file);
  run_job(gpus_of("n1", {716}));
  EXPECT_THAT(rollout().conclusion, HasSubstr("already"));
  install_drop_in();
  EXPECT_EQ(config.policy.mode, Mode::enforce);
  EXPECT_THAT(config.policy.observe_checks, ElementsAre("launch"));
}

TEST_F(ObservedSite, HealthyNodesThatWereReallyDrainedCallForARefit) {
  configure(R"(policy = { mode = "enforce"; }; gemm = { floors = ( { model = "H100"; tflops = 690; } ); };)");
  run_everywhere(716, 0.005);
  Record record = prolog(gpus_of("n2", {685}));
  record.drained = {"n2"};
  store(record);
  EXPECT_EQ(rollout().advice.at(0).readiness, Readiness::refit);
  EXPECT_THAT(rollout().advice.at(0).misjudged, ElementsAre("n2"));
}

TEST_F(ObservedSite, APartitionsOwnListMustHaveTheChecksThatAreNotReady) {
  run_everywhere(716);
  for (int node = 1; node <= 5; ++node)
    run_job({ended({.check = "launch", .node = fmt::format("n{}", node)}, Outcome::hung)});
  configure(R"(partitions = ( { name = "train"; observe_checks = ["sdc"]; }, { name = "debug"; } );)");
  EXPECT_FALSE(rollout().can_enforce);
  EXPECT_THAT(rollout().conclusion, HasSubstr("add launch to partition train"));
  configure(R"(partitions = ( { name = "train"; observe_checks = ["sdc", "launch"]; }, { name = "debug"; } );)");
  EXPECT_TRUE(rollout().can_enforce);
}

}  // namespace
}  // namespace sanity::report
