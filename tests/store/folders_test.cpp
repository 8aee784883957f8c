#include "store/folders.hpp"

#include <gmock/gmock.h>
#include <unistd.h>
#include <utime.h>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "engine/around_job.hpp"
#include "store/baselines.hpp"
#include "store/job_folder.hpp"
#include "store/job_records.hpp"
#include "store/node_memory.hpp"
#include "store/outbox.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::store {
namespace {

class Storing : public testing::Test {
 protected:
  static constexpr std::int64_t day = seconds_per_day;

  void age(const std::filesystem::path& path, std::int64_t seconds) const {
    const utimbuf times{now - seconds, now - seconds};
    ASSERT_EQ(utime(path.c_str(), &times), 0);
  }

  void add_job(std::uint32_t job, std::int64_t days_ago) const {
    records.write({.job = job, .node = "n1"});
    age(records.folder_of(job), days_ago * day);
  }

  bool has_job(std::uint32_t job) const { return std::filesystem::exists(records.folder_of(job)); }
  void prune_at(std::int64_t time) const { records.prune(std::chrono::days(30), time); }

  Scratch folder;
  Config config{
      .state_dir = folder.path() / "state", .run_dir = folder.path() / "run", .shared_dir = folder.path() / "shared"};
  JobRecords records{config.state_dir};
  std::int64_t now = std::time(nullptr);
};

TEST_F(Storing, PruningTakesOnlyOldJobs) {
  add_job(1, 31);
  add_job(2, 29);
  age(folder.write("state/jobs/notes/a", "").parent_path(), 31 * day);
  prune_at(now - 7200);
  prune_at(now);
  EXPECT_FALSE(has_job(1));
  EXPECT_TRUE(has_job(2));
  EXPECT_TRUE(std::filesystem::exists(config.state_dir / "jobs/notes/a"));
}

TEST_F(Storing, AClockTwoYearsOutErasesNothingRecentAndStopsNoPruning) {
  add_job(1, 20);
  add_job(2, 40);
  prune_at(now);
  for (int turn = 0; turn < 50; ++turn) {
    prune_at(now + (turn < 25 ? 730 : -730) * day);
    prune_at(now);
  }
  EXPECT_TRUE(has_job(1));
  add_job(2, 40);
  prune_at(now + 7200);
  EXPECT_FALSE(has_job(2));
}

TEST_F(Storing, NorDoesItAsTheFirstToPruneAfterAnUpgrade) {
  add_job(1, 20);
  folder.write("state/jobs/.pruned", "\n");
  prune_at(now + 730 * day);
  prune_at(now + 730 * day + 7200);
  EXPECT_TRUE(has_job(1));
}

TEST_F(Storing, AReusedIdAndAnOldJobKeepTheirEpilog) {
  records.write({.job = 7, .restart = 3, .stage = Stage::epilog, .node = "n1"});
  age(records.folder_of(7) / "3.epilog.n1.json", 9 * day);
  const Record prolog{.job = 7, .node = "n1", .time = now, .user = "ann"};
  records.write(prolog);
  JobFolder(7, config.run_dir).save(prolog);
  EXPECT_EQ(records.read_job(7).records.size(), 1U);
  EXPECT_THAT(records.read_job(7).notes, testing::ElementsAre(testing::HasSubstr("an earlier job")));

  std::filesystem::remove_all(records.folder_of(7));
  age(job_folder(7, config.run_dir), 90 * day);
  JobRecords(config.run_dir).keep_newest(1);
  EXPECT_EQ(engine::prolog_to_follow(config, 7).value().user, "ann");
}

TEST_F(Storing, ANodeRemembersThoughItsStateIsTruncatedOrTakesNothing) {
  const NodeMemory memory(config);
  memory.remember("kernel-log", {{"log", {{"next", 5}}}});
  memory.set_drained("kernel-log", "b1");
  folder.write("state/watch/kernel-log.json", "");
  EXPECT_EQ(memory.recall("kernel-log").at(0).numbers.at("next"), 5);

  std::filesystem::remove_all(config.state_dir);
  folder.write("state", "no folder");
  memory.remember("kernel-log", {{"log", {{"next", 9}}}});
  memory.set_drained("kernel-log", "");
  EXPECT_EQ(memory.recall("kernel-log").at(0).numbers.at("next"), 9);
  EXPECT_EQ(memory.drained_in_boot("kernel-log"), "");
}

TEST_F(Storing, ARecordWaitsWhileSharedDirTakesNothingOrAnotherIsStuckThere) {
  const Outbox outbox(config);
  const auto deliver = [&] { outbox.deliver(std::chrono::seconds(0), [] {}); };
  outbox.post([](const std::filesystem::path& root) { JobRecords(root).write({.job = 7, .node = "n1"}); });
  folder.write("shared/jobs", "no folder");
  std::filesystem::permissions(config.shared_dir, std::filesystem::perms::owner_all);
  EXPECT_THROW(deliver(), std::system_error);
  std::filesystem::remove(config.shared_dir / "jobs");
  {
    const FileLock stuck(config.state_dir / "outbox.lock", std::chrono::seconds(0));
    deliver();
    EXPECT_FALSE(outbox.is_empty());
  }
  deliver();
  EXPECT_TRUE(outbox.is_empty());
  EXPECT_EQ(JobRecords(config.shared_dir).read_job(7).records.size(), 1U);
}

TEST_F(Storing, TheIndexOfAnArrayReachesSharedDirWithItsRecords) {
  const Outbox outbox(config);
  outbox.post([](const std::filesystem::path& root) {
    JobRecords(root).write({.job = 8, .stage = Stage::gate, .node = "n1", .array = 7, .task = "0"});
    JobRecords(root).write({.job = 7, .stage = Stage::postmortem, .node = "n1", .array = 7, .task = "12"});
    JobRecords(root).write({.job = 9, .stage = Stage::gate, .node = "n1", .array = 7, .task = "../1-3"});
  });
  outbox.deliver(std::chrono::seconds(0), [] {});
  const JobRecords shared(config.shared_dir);
  EXPECT_THAT(shared.tasks_of(7), testing::ElementsAre(testing::Pair(0, 8), testing::Pair(12, 7)));
  EXPECT_THAT(shared.read_job(7).notes, testing::IsEmpty());
  EXPECT_EQ(shared.job_of_task(7, 1), std::nullopt);
  EXPECT_TRUE(std::filesystem::is_empty(outbox.folder() / "arrays"));
}

TEST_F(Storing, TheIndexOfAnArrayIsPrunedAsJobsAre) {
  for (const std::uint32_t array : {1U, 2U, 3U, 4U}) {
    records.write({.job = array, .node = "n1", .array = array, .task = "0"});
    age(config.state_dir / "arrays" / std::to_string(array), (array == 1 ? 31 : array) * day);
  }
  prune_at(now - 7200);
  prune_at(now);
  EXPECT_TRUE(records.tasks_of(1).empty());
  EXPECT_EQ(records.job_of_task(4, 0), 4U);
  records.keep_newest(1);
  EXPECT_TRUE(records.tasks_of(4).empty());
  EXPECT_EQ(records.job_of_task(2, 0), 2U);
}

TEST_F(Storing, WhatIsPostedDuringASlowDeliveryGoesWithIt) {
  const Outbox outbox(config);
  outbox.deliver(std::chrono::seconds(0), [&] { JobRecords(outbox.folder()).write({.job = 7, .node = "n1"}); });
  EXPECT_EQ(JobRecords(config.shared_dir).read_job(7).records.size(), 1U);
}

TEST_F(Storing, WhatCannotBeReadIsNotTakenForAbsent) {
  EXPECT_EQ(read_if_there(config.state_dir / "baselines.json"), std::nullopt);
  EXPECT_TRUE(read_baselines(config.state_dir).empty());
  std::filesystem::create_directories(config.state_dir / "baselines.json");
  EXPECT_THROW(read_if_there(config.state_dir / "baselines.json"), std::system_error);
  EXPECT_THROW(read_baselines(config.state_dir), std::system_error);
}

TEST_F(Storing, AFolderThatAUserOwnsIsNotUsed) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a folder away";
  require_guarded(config.state_dir);
  EXPECT_EQ(with_sound_state_dir(config).state_dir, config.state_dir);
  ASSERT_EQ(chown(config.state_dir.c_str(), 4711, 4711), 0);
  EXPECT_THROW(require_guarded(config.state_dir), std::system_error);
  EXPECT_EQ(with_sound_state_dir(config).state_dir_trouble, "belongs to user 4711, and not to root");
}

}  // namespace
}  // namespace sanity::store
