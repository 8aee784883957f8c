#include "tools/monitor/exporter/record_watch.hpp"

#include <gtest/gtest.h>

#include "store/job_records.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::monitor {
namespace {

TEST(RecordWatch, ALongJobsEpilogIsSeenAfterHundredsOfShortJobsBesideIt) {
  const Scratch state;
  const auto write_long_ago = [&](std::uint32_t job, Stage stage) {
    store::JobRecords(state.path()).write({.job = job, .stage = stage, .node = "n1"});
    std::filesystem::last_write_time(state.path() / "jobs" / std::to_string(job),
                                     std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));
  };
  RecordWatch watch(state.path());
  write_long_ago(1, Stage::prolog);
  EXPECT_EQ(watch.news({1}).size(), 1);
  for (std::uint32_t job = 2; job < 258; ++job) write_long_ago(job, Stage::prolog);
  EXPECT_EQ(watch.news({1}).size(), 256);
  EXPECT_EQ(watch.news({1}).size(), 0);
  EXPECT_EQ(watch.news({}).size(), 0);

  write_long_ago(1, Stage::epilog);

  const auto news = watch.news({});
  ASSERT_EQ(news.size(), 1);
  EXPECT_EQ(news[0].stage, Stage::epilog);
}

TEST(RecordWatch, OnlyAPostmortemIsSeenAgainWhenItIsReplaced) {
  const Scratch state;
  const auto write = [&](Stage stage, JobCause cause) {
    store::JobRecords(state.path()).write({.job = 7, .stage = stage, .node = "n1", .verdict = {.cause = cause}});
  };
  RecordWatch watch(state.path());
  for (const Stage stage : {Stage::prolog, Stage::postmortem}) write(stage, JobCause::unknown);
  EXPECT_EQ(watch.news({}).size(), 2);
  EXPECT_EQ(watch.news({}).size(), 0);

  for (const Stage stage : {Stage::prolog, Stage::postmortem}) write(stage, JobCause::hardware);

  const auto news = watch.news({});
  ASSERT_EQ(news.size(), 1);
  EXPECT_EQ(std::pair(news[0].stage, news[0].verdict.cause), std::pair(Stage::postmortem, JobCause::hardware));
}

}  // namespace
}  // namespace sanity::monitor
