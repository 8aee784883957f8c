#include "store/ledger.hpp"

#include <gmock/gmock.h>

#include "store/baselines.hpp"
#include "store/incident_briefs.hpp"
#include "store/outbox.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::store {
namespace {

class Ledger : public testing::Test {
 protected:
  static constexpr std::int64_t start = 20'000 * seconds_per_day;

  bool enter(Stage stage, std::int64_t time, double seconds) {
    const bool posted = enter_in_ledger(
        config, {.job = 7, .stage = stage, .node = "n1", .time = time, .seconds = seconds}, {time, 4, 8});
    Outbox(config).deliver(0s, [] {});
    return posted;
  }

  std::vector<LedgerPage> published(std::int64_t from = 0) { return read_ledger(own_folder, from, unreadable); }

  std::int64_t published_ms() {
    std::int64_t sum = 0;
    for (const LedgerPage& page : published()) {
      for (const LedgerDay& day : page.days) sum += day.before.node_ms;
    }
    return sum;
  }

  static Record failed(Stage stage, JobAction action) {
    return {.job = 7,
            .stage = stage,
            .node = "n1",
            .time = start,
            .findings = {{.check = "gemm", .node = "n1", .verdict = Verdict::fault, .reason = Reason::hung}},
            .action = action};
  }

  Scratch folder;
  Config config{.state_dir = folder.path() / "state", .shared_dir = folder.path() / "shared"};
  fs::path own_folder = node_folder(config.shared_dir, "n1");
  std::vector<std::string> unreadable;
};

TEST_F(Ledger, AStageOfAWholeJobCountsForAllItsNodes) {
  enter(Stage::prolog, start, 1);
  enter(Stage::gate, start + 1, 10);
  enter(Stage::postmortem, start + 50, 2);
  enter(Stage::epilog, start + 60, 3);
  const LedgerDay day = published().at(0).days.at(0);
  EXPECT_EQ(day.before, (HeldTime{41'000, 328'000}));
  EXPECT_EQ(day.postmortems, (HeldTime{8000, 64'000}));
  EXPECT_EQ(day.epilogs, (HeldTime{3000, 24'000}));
  EXPECT_EQ(std::tie(day.first, day.last), std::tuple(start, start + 60));
}

TEST_F(Ledger, AStreamOfJobsIsPublishedSeldomAndYetWithinAPercent) {
  enter(Stage::prolog, start, 1000);
  int posts = 0;
  for (int job = 1; job <= 30; ++job) posts += enter(Stage::prolog, start + job, 1) ? 1 : 0;
  EXPECT_EQ(posts, 2);
  EXPECT_GE(published_ms(), 0.99 * 1'030'000);
  EXPECT_TRUE(enter(Stage::prolog, start + 1000, 0));
  EXPECT_EQ(published_ms(), 1'030'000);
}

TEST_F(Ledger, ANodeThatLosesOrDamagesItsStateOverwritesNothing) {
  enter(Stage::prolog, start, 5);
  fs::remove_all(config.state_dir);
  enter(Stage::prolog, start, 2);
  folder.write("state/ledger.json", "{\"page\": ");
  enter(Stage::prolog, start, 1);
  EXPECT_EQ(published_ms(), 8000);
}

TEST_F(Ledger, AFullPageIsPublishedWholeAndLaterPruned) {
  enter(Stage::prolog, start, 1000);
  EXPECT_FALSE(enter(Stage::prolog, start + 1, 1));
  enter(Stage::prolog, start + 100 * seconds_per_day, 2);
  EXPECT_EQ(published_ms(), 1'003'000);
  EXPECT_EQ(published(start + 95 * seconds_per_day).size(), 1);
  prune_ledger(own_folder, start + 95 * seconds_per_day);
  EXPECT_EQ(published_ms(), 2000);
}

TEST_F(Ledger, ADamagedPageIsNamed) {
  folder.write("shared/nodes/n1/ledger.5.0.json", R"({"format": 1, "days": [[1, 2]]})");
  EXPECT_TRUE(published().empty());
  EXPECT_THAT(unreadable, testing::ElementsAre(testing::HasSubstr("ledger.5.0.json")));
}

TEST_F(Ledger, ATryIsStruckOnlyIfRootSawAFaultAndTheJobFeltIt) {
  const auto moved = struck_try_in(failed(Stage::confirm, JobAction::requeued), {start - 9, 4, 8});
  ASSERT_TRUE(moved);
  EXPECT_EQ(std::tie(moved->began, moved->script_ran, moved->gpus), std::tuple(start - 9, false, 32));
  EXPECT_FALSE(struck_try_in(failed(Stage::prolog, JobAction::ran), {}));
  EXPECT_FALSE(struck_try_in(failed(Stage::gate, JobAction::requeued), {}));

  Record record = failed(Stage::confirm, JobAction::requeued);
  record.findings[0].by_user = true;
  EXPECT_FALSE(struck_try_in(record, {}));

  record = failed(Stage::epilog, JobAction::ran);
  EXPECT_FALSE(struck_try_in(record, {}));
  record.job_failed = true;
  record.findings[0].drill = "hang-gemm";
  EXPECT_TRUE(struck_try_in(record, {}).value().script_ran);
  EXPECT_TRUE(struck_try_in(record, {}).value().drill);

  record = {.job = 7, .stage = Stage::postmortem, .verdict = {JobCause::node_failure}};
  EXPECT_FALSE(struck_try_in(record, {}).value().drill);
}

TEST_F(Ledger, BriefsReachBackToTheLastDrainAndSkipTheMeasurements) {
  const auto file = [&](IncidentKind kind, std::int64_t days) {
    file_incident(config.shared_dir, {.kind = kind,
                                      .node = "n1",
                                      .time = start + days * seconds_per_day,
                                      .job = 7,
                                      .findings = {{.check = "gemm", .detail = R"(a,"measurements":[)"}},
                                      .measurements = Measurements(500),
                                      .by = "ann"});
  };
  file(IncidentKind::drained, -300);
  file(IncidentKind::drained, -100);
  file(IncidentKind::doubted, 1);
  file(IncidentKind::resumed, 2);
  folder.write("shared/nodes/n1/" + std::to_string(start) + ".drained.prolog.1.0.json", "{\"kind\"");
  const NodeIncidents briefs = read_incident_briefs(own_folder, start, unreadable);
  ASSERT_EQ(briefs.size(), 2);
  EXPECT_EQ(std::tie(briefs[0].time, briefs[0].job, briefs[1].by),
            std::tuple(start - 100 * seconds_per_day, 7U, "ann"));
  EXPECT_EQ(briefs[0].findings.at(0).detail, R"(a,"measurements":[)");
  EXPECT_TRUE(briefs[0].measurements.empty());
  EXPECT_THAT(unreadable, testing::ElementsAre(testing::HasSubstr("damaged")));
}

}  // namespace
}  // namespace sanity::store
