#include "tests/report/stats_month.hpp"

namespace sanity::report::stats {
namespace {

using testing::HasSubstr;

class NodeStats : public StatsOfAMonth {
 protected:
  using enum store::IncidentKind;
  static constexpr const char* ours = "sanity: gemm gpu3 slow 512 TFLOP/s, peers 716 (job 7)";

  void take_out(const std::string& node, std::int64_t since, const std::string& reason = ours) {
    (*sources.states)[node] = {.out_of_service = true, .reason = reason, .since = since};
  }
};

TEST_F(NodeStats, ADrainAndItsResumeAreAFailureAnOutageAndARepair) {
  file(drained, "n2", start + day);
  file(remedied, "n2", start + day + hour);
  file(resumed, "n2", start + day + 6 * hour);
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 1);
  EXPECT_DOUBLE_EQ(stats.failures.hours_between, 720);
  EXPECT_DOUBLE_EQ(stats.failures.per_1000_node_days, 1000.0 / 120);
  EXPECT_DOUBLE_EQ(stats.out_of_service.hardware.node_hours, 6);
  EXPECT_DOUBLE_EQ(stats.lost_to_hardware.total.gpu_hours, 48);
  EXPECT_DOUBLE_EQ(stats.out_of_service.availability_percent, 100 - 600.0 / 2880);
  EXPECT_DOUBLE_EQ(stats.repair.median_hours, 6);
  EXPECT_EQ(stats.repair.by_remedy, 1);
  EXPECT_EQ(stats.assumption_of("out_of_service.hardware.node_hours"), "");
  ASSERT_EQ(stats.timeline.size(), 30);
  EXPECT_DOUBLE_EQ(stats.timeline[1].node_hours_out, 6);
}

TEST_F(NodeStats, OneFaultIsOneFailureHoweverManyStagesMeetIt) {
  file(spared, "n2", start + hour);
  file(spared, "n2", start + day);
  file(drained, "n2", start + 2 * day);
  file(drained, "n2", start + 2 * day + 3, "kernel-log", Reason::unhealthy);
  file(crashed, "n2", start + 2 * day + 5 * hour);
  file(resumed, "n2", start + 3 * day);
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 1);
  EXPECT_EQ(stats.failure_list.at(0).time, start + hour);
  EXPECT_DOUBLE_EQ(stats.out_of_service.total.node_hours, 24);
}

TEST_F(NodeStats, AFaultAfterAResumeOrAPassIsAnother) {
  file(drained, "n2", start + 100);
  file(resumed, "n2", start + 110);
  file(drained, "n2", start + 120, "memory", Reason::wrong_result);
  file(resumed, "n2", start + 130);
  file(spared, "n3", start + 100);
  file(cleared, "n3", start + 110);
  file(spared, "n3", start + 120);
  file(spared, "n3", start + 20 * day);
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 5);
  ASSERT_EQ(stats.causes.size(), 2);
  EXPECT_EQ(std::tie(stats.causes[0].cause, stats.causes[0].failures, stats.causes[0].nodes), std::tuple("slow", 4, 2));
  EXPECT_EQ(stats.causes[1].cause, "wrong-result");
  EXPECT_EQ(stats.worst_nodes.at(0).node, "n3");
}

TEST_F(NodeStats, DrillsWouldBeDrainsAndUnreadyNodesAreCountedApart) {
  file(drained, "n1", start + hour).findings[0].drill = "slow-gemm";
  file(resumed, "n1", start + 3 * hour);
  for (int job = 0; job < 9; ++job) file(observed, "n2", start + job * day);
  file(drained, "n3", start + hour, "gpu", Reason::not_ready);
  file(resumed, "n3", start + 2 * hour);
  StatsReport stats = report();
  EXPECT_EQ(
      std::tie(stats.failures.count, stats.failures.drills, stats.failures.would_be_drains, stats.failures.not_ready),
      std::tuple(0, 1, 1, 1));
  EXPECT_DOUBLE_EQ(stats.out_of_service.drills.node_hours, 2);
  EXPECT_DOUBLE_EQ(stats.out_of_service.not_ready.node_hours, 1);
  EXPECT_DOUBLE_EQ(stats.lost_to_hardware.total.node_hours, 0);
  EXPECT_TRUE(stats.worst_nodes.empty());

  request.counts_drills = true;
  stats = report();
  EXPECT_EQ(std::tie(stats.failures.count, stats.failures.drills, stats.failures.would_be_drains), std::tuple(1, 0, 1));
  EXPECT_DOUBLE_EQ(stats.lost_to_hardware.total.node_hours, 2);
}

TEST_F(NodeStats, AnOutageFromBeforeThePeriodCountsInPartAndItsRepairWhole) {
  file(drained, "n1", start - 9 * day);
  file(resumed, "n1", start - 8 * day);
  file(drained, "n2", start - 2 * day);
  file(resumed, "n2", start + day);
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 0);
  EXPECT_DOUBLE_EQ(stats.out_of_service.hardware.node_hours, 24);
  EXPECT_EQ(stats.repair.count, 1);
  EXPECT_DOUBLE_EQ(stats.repair.longest_hours, 72);
}

TEST_F(NodeStats, AnOpenOutageCountsUntilNowAndIsNoRepair) {
  file(drained, "n2", now - 10 * hour);
  take_out("n2", now - hour, std::string(ours) + " INC0042");
  file(drained, "n3", start - 100 * day);
  take_out("n3", start - 99 * day, "sent to the vendor");
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 1);
  EXPECT_DOUBLE_EQ(stats.out_of_service.hardware.node_hours, 730);
  EXPECT_EQ(std::tie(stats.repair.open, stats.repair.count), std::tuple(2, 0));
  EXPECT_TRUE(stats.failure_list.at(0).out_now);
}

TEST_F(NodeStats, AccountingHasTheExactEndOfAPlainResume) {
  file(drained, "n2", start + day);
  file(resumed, "n2", start + 5 * day).by = "scontrol";
  EXPECT_DOUBLE_EQ(report().repair.median_hours, 96);
  EXPECT_THAT(report().assumption_of("repair.median_hours"), HasSubstr("next job or sweep"));

  add_event("n2", {start + day + hour, start + day + 2 * hour, ours});
  add_event("n2", {start + day + 2 * hour, start + 2 * day, "GPU on order"});
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 1);
  EXPECT_DOUBLE_EQ(stats.repair.median_hours, 24);
  EXPECT_DOUBLE_EQ(stats.out_of_service.others.node_hours, 0);
  EXPECT_EQ(stats.assumption_of("repair.median_hours"), "");
}

TEST_F(NodeStats, AnOutageWithNoEndOnFileLastsAsLongAsTheOthers) {
  file(drained, "n1", start + day);
  file(resumed, "n1", start + day + 4 * hour);
  file(drained, "n2", start + day);
  take_out("n2", now - hour, "new firmware");
  const StatsReport stats = report();
  EXPECT_DOUBLE_EQ(stats.out_of_service.hardware.node_hours, 8);
  EXPECT_DOUBLE_EQ(stats.out_of_service.others.node_hours, 1);
  EXPECT_EQ(std::tie(stats.repair.count, stats.repair.unknown_end, stats.repair.open), std::tuple(1, 1, 0));
  EXPECT_THAT(stats.assumption_of("lost_to_hardware.total.gpu_hours"), HasSubstr("median repair is taken: 4 h"));
}

TEST_F(NodeStats, TwoDrainsWithAPlainResumeBetweenAreTwoFailures) {
  file(drained, "n2", start + 100);
  file(drained, "n2", start + 200);
  add_event("n2", {start + 102, start + 200, ours});
  add_event("n2", {start + 200, start + 300, "sanity: gemm gpu3 slow (job 8)"});
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.failures.count, stats.repair.count), std::tuple(2, 2));
  EXPECT_DOUBLE_EQ(stats.out_of_service.total.node_hours, 200.0 / hour);
}

TEST_F(NodeStats, AccountingAloneTellsOfOurDrainsOfCrashesAndOfOthersDrains) {
  sources.history = {};
  add_event("n1", {start - day, start + hour, "new firmware"});
  add_event("n2", {start + day, start + 2 * day, ours});
  add_event("n3", {start + day, start + day + hour, "Not responding", true});
  add_event("n4", {start + day, start + day + hour, "sanity: gemm gpu3 slow (drill, job 9)"});
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.failures.count, stats.failures.drills), std::tuple(2, 1));
  EXPECT_EQ(stats.causes.at(0).cause, "slow");
  EXPECT_EQ(stats.causes.at(1).cause, "crash");
  EXPECT_DOUBLE_EQ(stats.out_of_service.hardware.node_hours, 25);
  EXPECT_DOUBLE_EQ(stats.out_of_service.others.node_hours, 1);
  EXPECT_TRUE(std::isnan(stats.checks.cost.gpu_hours));
}

TEST_F(NodeStats, ACrashThatSlurmAndTheNodeBothTellOfIsOne) {
  add_event("n3", {start + day, start + day + 3 * hour, "Not responding", true});
  file(crashed, "n3", start + day + 3 * hour - 5);
  file(drained, "n3", start + day + 3 * hour + 60, "gpu", Reason::unhealthy);
  file(resumed, "n3", start + day + 4 * hour + 60);
  const StatsReport stats = report();
  EXPECT_EQ(stats.failures.count, 1);
  EXPECT_EQ(stats.failure_list.at(0).cause, "crash");
  EXPECT_DOUBLE_EQ(stats.failure_list.at(0).hours_out, 4);
}

TEST_F(NodeStats, ANodeThatWasDrainedForItsSilenceHasCrashed) {
  file(drained, "n2", now - day, "host", Reason::unhealthy).findings[0].detail = stopped_answering;
  file(drained, "n3", now - hour, "host", Reason::unhealthy).findings[0].cause = Cause::hardware;
  EXPECT_EQ(report().failure_list.at(0).cause, "unhealthy");
  EXPECT_EQ(report().failure_list.at(1).cause, "crash");
}

TEST_F(NodeStats, WithoutSlurmGpusAreUnknownAndAnOpenDrainIsMarked) {
  sources.states.reset();
  sources.gpus.clear();
  file(drained, "n2", now - day);
  const StatsReport stats = report();
  EXPECT_DOUBLE_EQ(stats.out_of_service.hardware.node_hours, 24);
  EXPECT_TRUE(std::isnan(stats.out_of_service.hardware.gpu_hours));
  EXPECT_THAT(stats.assumption_of("out_of_service.total.node_hours"), HasSubstr("may have ended"));
}

TEST_F(NodeStats, RatesBeginWithTheFirstRecord) {
  sources.history.checks.first = now - 2 * day;
  file(spared, "n2", now - day);
  EXPECT_DOUBLE_EQ(report().failures.hours_between, 48);
}

}  // namespace
}  // namespace sanity::report::stats
