#include "tests/report/stats_month.hpp"

namespace sanity::report::stats {
namespace {

using slurm::TryEnd;
using testing::HasSubstr;

class JobStats : public StatsOfAMonth {
 protected:
  // Half of the default checkpoint interval, and the time to start again.
  static constexpr double lost_hours = 35.0 / 60;
  const std::string first_failed = "[sanity#0 requeued n2: gemm gpu3 slow 512 TFLOP/s, peers 716]";

  store::StruckTry& note(std::uint32_t job, int restart, std::int64_t began, std::int64_t seconds, JobAction action) {
    return sources.history.checks.tries.emplace_back(
        store::StruckTry{job, restart, began, began + seconds, seconds > 60, action, false, false, 2, 16});
  }
};

TEST_F(JobStats, AMovedJobIsCountedOnceThoughEachNodeAndAccountingTellOfIt) {
  note(7, 0, start + 101, 0, JobAction::requeued);
  note(7, 0, start + 102, 0, JobAction::requeued);
  EXPECT_EQ(report().moved.tries, 1);
  add_try(7, TryEnd::requeued, start + 100, 3, 2, first_failed);
  add_try(7, TryEnd::completed, start + 103, day, 2, first_failed);
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.moved.jobs, stats.moved.tries, stats.interrupted.tries), std::tuple(1, 1, 0));
  EXPECT_DOUBLE_EQ(stats.checks.saved.gpu_hours, 16 * lost_hours);
  EXPECT_EQ(stats.jobs->tries, 2);
  sources.history.checks.tries.clear();
  EXPECT_DOUBLE_EQ(report().checks.saved.gpu_hours, 16 * lost_hours);
}

TEST_F(JobStats, NoMoreIsSavedThanTheJobWentOnToUse) {
  add_try(7, TryEnd::requeued, start + 100, 3, 2, first_failed);
  add_try(7, TryEnd::completed, start + 103, 36, 2, first_failed);
  EXPECT_DOUBLE_EQ(report().checks.saved.node_hours, 0.02);
}

TEST_F(JobStats, AnEntryOfATryBeforeThePeriodIsNotTakenForALaterOne) {
  add_try(7, TryEnd::completed, start - hour, day, 2, first_failed);
  add_try(8, TryEnd::running, start - hour, 30 * day + hour, 1, first_failed);
  const StatsReport stats = report();
  EXPECT_EQ(stats.moved.tries, 0);
  EXPECT_DOUBLE_EQ(stats.jobs->time.node_hours, 2 * 23 + 720);
}

TEST_F(JobStats, PreemptionsTimeoutsAndStallsAreNoFailuresOfHardware) {
  const std::string comment =
      "[sanity#1 requeued the checks took longer than 300 s (--sanity-check-timeout)] "
      "[sanity#2 requeued while it ran, rank 3 has not come] [sanity-verdict#2 program rank 3 has not come]";
  for (int restart = 0; restart < 3; ++restart)
    add_try(7, TryEnd::requeued, start + restart * hour, hour, 2, restart == 2 ? comment : "");
  add_try(7, TryEnd::completed, start + 3 * hour, hour, 2, comment);
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.moved.tries, stats.interrupted.tries), std::tuple(0, 0));
  EXPECT_DOUBLE_EQ(stats.jobs->effective_percent, 100);
}

TEST_F(JobStats, InterruptionsGiveTheTimeBetweenFailuresBySize) {
  // The entry is written after the requeue, and so shows only in the next row.
  add_try(7, TryEnd::other, start, 10 * hour, 16);
  add_try(7, TryEnd::node_failed, start + day, 10 * hour, 16, "[sanity#0 requeued while it ran, n2: gpu gpu0 is lost]");
  add_try(8, TryEnd::other, start, hour / 10, 5, "[sanity-verdict#0 hardware n3: gemm gpu1 wrong result]");
  add_try(9, TryEnd::completed, start, 39 * hour + hour / 2, 1);
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.interrupted.tries, stats.interrupted.restarted), std::tuple(3, 1));
  EXPECT_DOUBLE_EQ(stats.lost_to_hardware.work.node_hours, 32 * lost_hours + 0.5);
  ASSERT_EQ(stats.job_sizes.size(), 2);
  EXPECT_TRUE(std::isnan(stats.job_sizes[0].hours_between));
  EXPECT_DOUBLE_EQ(stats.job_sizes[0].expected_hours_between, 120);
  EXPECT_EQ(std::tie(stats.job_sizes[1].least_nodes, stats.job_sizes[1].most_nodes), std::tuple(5, 16));
  EXPECT_DOUBLE_EQ(stats.job_sizes[1].hours_between, 6.7);

  request.checkpoint_interval = 4h;
  request.restart_time = 1h;
  EXPECT_DOUBLE_EQ(report().lost_to_hardware.work.node_hours, 32 * 3 + 0.5);
  EXPECT_THAT(report().assumption_of("jobs.effective_percent"),
              HasSubstr("interval (4 h) and the time to start again (1 h)"));
}

TEST_F(JobStats, EffectiveTimeLeavesOutTheChecksAndTheLostWork) {
  add_try(7, TryEnd::node_failed, start, 99 * hour, 1);
  sources.history.checks.before = {2, 16};
  sources.history.checks.epilogs = {1, 8};
  const StatsReport stats = report();
  EXPECT_DOUBLE_EQ(stats.checks.cost.gpu_hours, 24);
  EXPECT_DOUBLE_EQ(stats.checks.cost_percent, 3);
  EXPECT_DOUBLE_EQ(stats.jobs->effective_percent, 97 - lost_hours);
}

TEST_F(JobStats, AJobThatGoesOnWithASpareIsOneTryInTwoRows) {
  note(7, 0, start + 101, 0, JobAction::ran);
  note(8, 0, start + 101, 0, JobAction::stopped);
  add_try(7, TryEnd::resized, start + 100, 36, 5);
  add_try(7, TryEnd::completed, start + 136, hour, 4);
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.moved.jobs, stats.moved.with_spare, stats.moved.stopped), std::tuple(1, 1, 1));
  EXPECT_EQ(stats.jobs->tries, 1);
  EXPECT_DOUBLE_EQ(stats.jobs->time.node_hours, 4.05);
  EXPECT_DOUBLE_EQ(stats.checks.saved.node_hours, 4 * lost_hours);
}

TEST_F(JobStats, JobsThatMetADrillAreCountedApart) {
  note(6, 0, start + 100, hour, JobAction::requeued).drill = true;
  add_try(7, TryEnd::requeued, start + 100, 3, 2, first_failed);
  store::NodeIncident& incident = file(store::IncidentKind::drained, "n2", start + 101);
  incident.job = 7;
  incident.findings[0].drill = "slow-gemm";
  StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.moved.tries, stats.moved.drills, stats.interrupted.tries, stats.interrupted.drills),
            std::tuple(0, 1, 0, 1));
  EXPECT_DOUBLE_EQ(stats.checks.saved.gpu_hours, 0);
  request.counts_drills = true;
  stats = report();
  EXPECT_EQ(std::tie(stats.moved.tries, stats.moved.drills, stats.interrupted.tries), std::tuple(1, 0, 1));
}

TEST_F(JobStats, WithoutAccountingTheLedgerGivesWhatItCan) {
  note(7, 0, start + 100, 5 * hour, JobAction::requeued);
  note(7, 1, start + day, 0, JobAction::requeued);
  note(5, 0, start - day, 0, JobAction::requeued);
  const StatsReport stats = report();
  EXPECT_EQ(std::tie(stats.moved.tries, stats.interrupted.restarted), std::tuple(1, 1));
  EXPECT_DOUBLE_EQ(stats.lost_to_hardware.work.gpu_hours, 16 * lost_hours);
  EXPECT_FALSE(stats.jobs);
  EXPECT_THAT(stats.notes, testing::Contains(HasSubstr("effective training time")));
}

TEST_F(JobStats, SuspendedTimeIsNotRunTime) {
  add_try(7, TryEnd::completed, start, 10 * hour, 1);
  sources.accounting.tries->back().seconds = 4 * hour;
  EXPECT_DOUBLE_EQ(report().jobs->time.node_hours, 4);
}

TEST_F(JobStats, GpusThatAccountingDoesNotTrackAreEstimated) {
  add_try(7, TryEnd::completed, start, hour, 2);
  sources.accounting.tries->back().gpus = 0;
  EXPECT_FALSE(report().in_gpu_hours);
  sources.accounting.counts_gpus = false;
  EXPECT_DOUBLE_EQ(report().jobs->time.gpu_hours, 16);
  EXPECT_THAT(report().assumption_of("jobs.time.gpu_hours"), HasSubstr("AccountingStorageTRES"));
  EXPECT_EQ(report().assumption_of("jobs.time.node_hours"), "");
}

TEST_F(JobStats, ADayOfTheLedgerInWhichThePeriodBeginsCountsInPart) {
  constexpr store::HeldTime one_hour{3'600'000, 8L * 3'600'000};
  add_page(sources.history.checks,
           {{{start - day, start - day, one_hour},
             {start - 300, start + 99, one_hour},
             {start + day, start + day, one_hour}}},
           request);
  EXPECT_DOUBLE_EQ(report().checks.before_jobs.gpu_hours, 10);
  EXPECT_THAT(report().assumption_of("checks.cost.gpu_hours"), HasSubstr("spread evenly"));
  add_page(sources.history.checks, {{{start + day, start + day, {36'000'000, 0}}}}, request);
  EXPECT_EQ(report().assumption_of("checks.cost.gpu_hours"), "");
}

TEST_F(JobStats, EveryFormatMarksAnEstimateAndGivesItsAssumption) {
  note(7, 0, start + 100, 0, JobAction::requeued);
  sources.history.checks.before = {150.5, 1204};
  const std::string assumption = "Each job that was moved would otherwise have failed once.";
  EXPECT_THAT(stats_text(report()), testing::AllOf(HasSubstr(" ~9.33 GPU-hours"), HasSubstr(" 1,204 GPU-hours"),
                                                   HasSubstr("\n  " + assumption + "\n")));
  EXPECT_THAT(stats_csv(report()),
              testing::AllOf(HasSubstr("\nchecks.saved.gpu_hours,,9.333333333,true,\"" + assumption),
                             HasSubstr("\nchecks.cost.gpu_hours,,1204,false,\r\n")));
  EXPECT_THAT(stats_json(report()), HasSubstr("\"checks.saved\": \"" + assumption));
}

TEST_F(JobStats, NoCellOfTheCsvIsAFormula) {
  file(store::IncidentKind::spared, "-2+3", start + day, "=HYPERLINK(\"x\",\r\n1)\x1b");
  sources.notes = {" @SUM(1)", "\t+1"};
  const std::string csv = stats_csv(report());
  EXPECT_THAT(csv, HasSubstr("worst_nodes.node,\"'-2+3\",\"'-2+3\",false,\r\n"));
  EXPECT_THAT(csv, HasSubstr(",\"'=HYPERLINK(\"\"x\"\","));
  EXPECT_THAT(csv, testing::Not(testing::ContainsRegex(",\" *[-=+@\t]")));
  EXPECT_EQ((csv + stats_text(report())).find('\x1b'), std::string::npos);
}

// Release 0.1.0 kept incidents, and no ledger.
TEST_F(StatsOfAMonth, JobsThatOnlyIncidentsTellOfCostWhatIsUnknownAndNotNothing) {
  sources.history.checks.first = 0;
  EXPECT_EQ(report().checks.cost.node_hours, 0);
  file(store::IncidentKind::drained, "n1", start + day).job = 7;
  EXPECT_TRUE(std::isnan(report().checks.cost.node_hours));
  EXPECT_TRUE(std::isnan(report().checks.saved.node_hours));
}

}  // namespace
}  // namespace sanity::report::stats
