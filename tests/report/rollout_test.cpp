#include "report/rollout/rollout.hpp"

#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/policy/decision.hpp"
#include "store/job_records.hpp"
#include "tests/support/measured.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A site that only observes. Its records are judged and decided as a prolog's are.
class ObservedSite : public testing::Test {
 protected:
  ObservedSite() {
    configure("");
    add_nodes(20);
  }

  void configure(const std::string& more) {
    scratch.write("site.conf.d/50.conf", more);
    config = load_config(scratch.write(
        "site.conf", fmt::format(R"(shared_dir = "{}"; policy = {{ mode = "observe"; }};)", scratch.path().string())));
  }

  void add_nodes(int count) {
    fleet.states.emplace();
    for (int number = 1; number <= count; ++number) (*fleet.states)[fmt::format("n{}", number)];
  }

  static Measurements gpus_of(const std::string& node, const std::vector<double>& tflops,
                              const std::string& model = h100) {
    Measurements all;
    for (const double figure : tflops) {
      Measurement& one = all.emplace_back(gemm_on(node, figure));
      one.device.label = fmt::format("gpu{}", all.size() - 1);
      one.device.model = model;
    }
    return all;
  }

  Record prolog(const Measurements& measurements) {
    Record record{.job = ++job,
                  .node = measurements.front().node,
                  .time = now += 700,
                  .seconds = 1,
                  .measurements = measurements};
    record.findings = judge(measurements, config.thresholds);
    const Decision decision = decide(record.findings, make_plan(config, {}, "", 0), {});
    record.reason = decision.reason;
    record.would_drain = decision.would_drain;
    record.would_do = decision.would_do;
    return record;
  }

  void store(const Record& record) const { store::JobRecords(config.shared_dir).write(record, false); }
  void run_job(const Measurements& measurements) { store(prolog(measurements)); }

  // One job on each node, whose GPUs differ from each other by `between` and from run to run by `noise`.
  void run_everywhere(double median, double between = 0.01, double noise = 0.002, const std::string& model = h100) {
    std::mt19937 same_gpus(1);
    for (const auto& [node, state] : *fleet.states) {
      std::vector<double> figures(8);
      for (double& figure : figures)
        figure =
            median * std::normal_distribution(1.0, between)(same_gpus) * std::normal_distribution(1.0, noise)(random);
      run_job(gpus_of(node, figures, model));
    }
  }

  Rollout rollout(std::size_t most_records = most_records_read, std::int64_t since = 0) const {
    return make_rollout(read_observations(config, fleet, since, most_records), fleet, config, since, now);
  }

  void install_drop_in() {
    scratch.write("site.conf.d/70-rollout.conf", drop_in_of(rollout()));
    config = load_config(config.file);
  }

  double floor_of(const std::string& model) const {
    return gemm_floor({.kind = DeviceKind::cuda, .model = model}, config.thresholds.gemm_floors).value_or(0);
  }

  Scratch scratch;
  Config config;
  Fleet fleet;
  std::mt19937 random{7};
  std::uint32_t job = 0;
  std::int64_t now = 1000;
};

TEST_F(ObservedSite, WithNoJobThereIsNothingToGoBy) {
  EXPECT_FALSE(rollout().has_evidence());
  EXPECT_THAT(to_text(rollout()), HasSubstr("nothing to go by"));
  install_drop_in();
  EXPECT_EQ(config.policy.mode, Mode::observe);
}

TEST_F(ObservedSite, ATryWaitsForItsSlowestPrologItsGateAndRootsRepeat) {
  store({.job = 1, .node = "n1", .time = 5, .seconds = 1});
  store({.job = 1, .node = "n2", .time = 5, .seconds = 3});
  store({.job = 1, .stage = Stage::gate, .node = "n1", .time = 5, .seconds = 2});
  store({.job = 1, .stage = Stage::confirm, .node = "n1", .time = 5, .seconds = 4});
  store({.job = 1, .stage = Stage::epilog, .node = "n1", .time = 5, .seconds = 100});
  EXPECT_EQ(rollout().seen.jobs, 1);
  EXPECT_THAT(rollout().seen.seconds_added, ElementsAre(9));
  EXPECT_DOUBLE_EQ(rollout().node_hours_added(), 18.0 / 3600);
  EXPECT_EQ(rollout(most_records_read, 6).seen.jobs, 0);
}

TEST_F(ObservedSite, OnlyTheFirstJobOnABadNodeWouldHaveBeenRequeued) {
  run_everywhere(716);
  for (int again = 0; again < 3; ++again) run_job(gpus_of("n2", {716, 400, 716, 716}));

  const Rollout seen = rollout();
  EXPECT_THAT(seen.would.drained, ElementsAre("n2"));
  EXPECT_EQ(seen.would.jobs.at(JobAction::requeued), 1);
  EXPECT_EQ(seen.would.jobs_on_drained_nodes, 2);
  ASSERT_EQ(seen.would.nodes.size(), 1);
  EXPECT_EQ(seen.would.nodes[0].jobs, 3);
  EXPECT_THAT(seen.advice.at(0).failed, ElementsAre("n2"));
  EXPECT_TRUE(seen.can_enforce);
  EXPECT_THAT(to_text(seen), HasSubstr("Apart from the others: n2 gpu1 400."));
}

TEST_F(ObservedSite, AFailureInARecordAndAnIncidentIsOneAndARepairEndsIt) {
  const Record first = prolog(gpus_of("n2", {400}));
  store(first);
  fleet.files["n2"].incidents = store::incidents_in(first);
  fleet.files["n2"].incidents.push_back({store::IncidentKind::repaired, "n2", now + 1});
  EXPECT_THAT(rollout().advice.at(0).failed, IsEmpty());
  run_job(gpus_of("n2", {400}));

  EXPECT_THAT(rollout().advice.at(0).failed, ElementsAre("n2"));
  EXPECT_EQ(rollout().would.nodes.at(0).times, 2);
  EXPECT_EQ(rollout().would.jobs.at(JobAction::requeued), 2);
}

TEST_F(ObservedSite, TheBrakeWouldHaveTrippedOnlyPastItsLimits) {
  add_nodes(100);
  configure("policy = { brake = { max_nodes = 3; }; };");
  const auto fail = [&](int node, std::int64_t after) {
    now += after - 700;
    run_job(gpus_of(fmt::format("n{}", node), {400}));
  };
  for (int node = 1; node <= 3; ++node) fail(node, 10);
  fail(4, 700);
  EXPECT_EQ(rollout().would.brake.tripped_at, 0);
  EXPECT_EQ(rollout().would.brake.most_in_window, 3);

  for (int node = 5; node <= 7; ++node) fail(node, 10);
  EXPECT_EQ(rollout().would.brake.tripped_at, now);
  EXPECT_THAT(rollout().would.brake.spared, ElementsAre("n7"));

  for (int node = 8; node <= 12; ++node) fail(node, 700);
  EXPECT_THAT(rollout().would.brake.spared, ElementsAre("n12", "n7"));
}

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
    std::mt19937 other(99);
    int slow = 0;
    for (int node = 0; node < 300; ++node) {
      std::vector<double> figures(8);
      for (double& figure : figures) figure = std::normal_distribution(716.0, 0.05 * 716)(other);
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

TEST_F(ObservedSite, ACheckThatOftenCannotLookIsNamedWithItsCause) {
  run_everywhere(716);
  for (int again = 0; again < 4; ++again) run_job({ended(gemm_on("n3", 0), Outcome::checker_error, "no cuBLAS")});
  const CheckAdvice advice = rollout().advice.at(0);
  EXPECT_EQ(advice.readiness, Readiness::often_inconclusive);
  EXPECT_EQ(std::pair(advice.inconclusive, advice.runs), std::pair(4L, 24L));
  EXPECT_THAT(advice.usual_cause, HasSubstr("no cuBLAS"));
  EXPECT_THAT(advice.inconclusive_on, ElementsAre("n3"));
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

TEST_F(ObservedSite, FailuresThatTheFirstReleaseRecordedCountToo) {
  for (int node = 1; node <= 20; ++node) {
    Record record = prolog({ended(gemm_on(fmt::format("n{}", node), 0), Outcome::hung)});
    record.would_drain = {};
    record.would_do = JobAction::ran;
    store(record);
  }
  EXPECT_EQ(rollout().would.drained.size(), 20);
  EXPECT_FALSE(rollout().can_enforce);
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

TEST_F(ObservedSite, ASampleOfTheJobsStillHasEveryFailure) {
  add_nodes(400);
  run_everywhere(716);
  for (int node = 1; node <= 10; ++node) run_job(gpus_of(fmt::format("n{}", node), {400}));
  const Rollout seen = rollout(30);
  EXPECT_EQ(std::pair(seen.seen.jobs, seen.seen.jobs_read), std::pair(410L, 32L));
  EXPECT_EQ(seen.would.drained.size(), 10);
  EXPECT_EQ(seen.would.jobs.at(JobAction::requeued), 10);
  EXPECT_THAT(to_text(seen), HasSubstr("estimated from 32 jobs"));
}

TEST_F(ObservedSite, AGpuThatOnlyTheSweepHasMeasuredIsPlottedToo) {
  store::DeviceProfile gpu{.id = "GPU-1", .label = "gpu0", .facts = {{"model", h100}}};
  gpu.speeds = {{.series = {"GPU-1", "gemm", "bf16 8192"}, .time = now, .value = 700}};
  fleet.files["n1"].profile.devices = {gpu};
  EXPECT_EQ(rollout().spreads.at(0).median, 700);
  EXPECT_THAT(rollout(most_records_read, now + 1).spreads, IsEmpty());
}

TEST(SpreadPlot, DrawsEachBarAndThresholdAtItsPlace) {
  const FigureSpread spread{
      .series =
          {.check = "gemm", .model = h100, .kind = DeviceKind::cuda, .floor = 540, .tolerance = 0.08, .leeway = 0.06},
      .healthy = {{.slowest = 700}, {.slowest = 700}},
      .apart = {{.slowest = 500}},
      .median = 700};
  const Lines lines = draw(plot_of(spread, {}));
  ASSERT_EQ(lines.size(), 4);
  EXPECT_EQ(lines[1].find('x'), 2);
  EXPECT_EQ(lines[2].find('F'), 15);
  EXPECT_EQ(lines[2].find('P'), 36);
  EXPECT_EQ(lines[0].find('#'), 69);
}

}  // namespace
}  // namespace sanity::report
