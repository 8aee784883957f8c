// What rollout says that the checks saw, and would have done.
#include <gmock/gmock.h>

#include "tests/report/observed_site.hpp"

namespace sanity::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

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

TEST_F(ObservedSite, ACheckThatOftenCannotLookIsNamedWithItsCause) {
  run_everywhere(716);
  for (int again = 0; again < 4; ++again) run_job({ended(gemm_on("n3", 0), Outcome::checker_error, "no cuBLAS")});
  const CheckAdvice advice = rollout().advice.at(0);
  EXPECT_EQ(advice.readiness, Readiness::often_inconclusive);
  EXPECT_EQ(std::pair(advice.inconclusive, advice.runs), std::pair(4L, 24L));
  EXPECT_THAT(advice.usual_cause, HasSubstr("no cuBLAS"));
  EXPECT_THAT(advice.inconclusive_on, ElementsAre("n3"));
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
