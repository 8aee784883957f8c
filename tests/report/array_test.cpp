#include <gmock/gmock.h>

#include "report/array_tasks.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Arrays : public testing::Test {
 protected:
  void add(std::uint32_t index, JobCause cause = JobCause::none, const std::string& node = "n1") {
    JobReport job{.job = 100 + index,
                  .state = is_hardware(cause) ? JobState::failed : JobState::passed,
                  .job_failed = cause != JobCause::none,
                  .verdict = {cause, {node}, "", node + ": evidence", "Advice."}};
    tasks.push_back(make_task(index, job, false));
  }

  void store_task(std::uint32_t index, std::uint32_t job) const {
    stored.write({.job = job, .stage = Stage::gate, .node = "n1", .array = 7, .task = std::to_string(index)}, false);
  }

  static Job in_slurm(std::uint32_t index, std::uint32_t job, const std::string& state) {
    return {.id = job, .array_id = "7", .array_task = std::to_string(index), .state = state};
  }

  std::vector<Task> tasks;
  Scratch folder;
  store::JobRecords stored{folder.path()};
};

TEST_F(Arrays, AThousandTasksLeadWithTheHardwareInAFewLines) {
  for (std::uint32_t index = 0; index < 300; ++index) add(index, JobCause::program, "n" + std::to_string(index));
  for (std::uint32_t index = 300; index < 997; ++index) add(index);
  add(997, JobCause::hardware, "n5");
  add(998, JobCause::hardware, "n2");
  add(999, JobCause::hardware, "n5");
  const ArrayReport array = make_array_report(7, tasks, {});
  EXPECT_EQ(array.state, JobState::failed);
  EXPECT_THAT(to_text(array),
              ElementsAre("array 7, 1000 tasks: the hardware failed in 3, the program failed in 300, 697 passed",
                          "2 tasks (997,999), such as 7_997: the hardware failed: n5: evidence", "  Advice.",
                          "task 998: the hardware failed: n2: evidence", "  Advice.",
                          StartsWith("300 tasks (0-299), such as 7_0: the program failed"), "  Advice.",
                          HasSubstr("report 7_997")));
}

TEST_F(Arrays, FaultsOnAThousandNodesAreAllCountedAndStayShort) {
  for (std::uint32_t index = 0; index < 2000; index += 2) add(index, JobCause::hardware, "n" + std::to_string(index));
  const ArrayReport array = make_array_report(7, tasks, {});
  ASSERT_EQ(array.groups.size(), 6);
  EXPECT_EQ(array.groups.back().count, 995);
  EXPECT_LT(join(to_text(array)).size(), 700);
}

TEST_F(Arrays, TasksAreFoundInSlurmAndInTheIndexOnce) {
  store_task(0, 8);
  store_task(1, 9);
  const auto found =
      find_tasks(7, {in_slurm(3, 7, "PENDING"), in_slurm(2, 7, "PENDING"), in_slurm(1, 9, "FAILED")}, stored);
  std::vector<std::pair<std::uint32_t, TaskOutcome>> seen;
  seen.reserve(found.tasks.size());
  for (const Task& task : found.tasks) seen.emplace_back(task.job, task.outcome);
  using testing::Pair;
  EXPECT_THAT(seen, ElementsAre(Pair(8, TaskOutcome::passed), Pair(9, TaskOutcome::no_verdict),
                                Pair(0, TaskOutcome::waiting), Pair(0, TaskOutcome::waiting)));
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("no longer lists")));
}

TEST_F(Arrays, AnIdThatWentToAnotherJobIsNoTaskAndNoArray) {
  store_task(0, 8);
  store_task(1, 9);
  stored.write({.job = 9, .stage = Stage::gate, .node = "n1"});
  EXPECT_EQ(find_stored_task(7, 0, stored), 8U);
  EXPECT_EQ(find_stored_task(7, 1, stored), std::nullopt);
  EXPECT_EQ(find_tasks(7, {}, stored).tasks.size(), 1);
  stored.write({.job = 7, .stage = Stage::gate, .node = "n1"});
  EXPECT_EQ(find_tasks(7, {}, stored).tasks.size(), 0);
}

}  // namespace
}  // namespace sanity::report
