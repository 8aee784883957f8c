// The report of an array: its tasks, in groups that ended alike. Its length does not grow with the array.
#pragma once

#include "report/job_report.hpp"

namespace sanity::report {

// In the order of the report.
enum class TaskOutcome : std::uint8_t {
  node_failure,
  hardware,
  failed_checks,
  met_hardware,
  program,
  unknown,
  no_verdict,  // it failed, and nobody has said why
  preemption,
  met_program,
  inconclusive,
  restarted,  // it passed, but not on its first try
  checking,
  passed,
  unchecked,
  waiting
};
SANITY_NAMES(TaskOutcome, "node-failure", "hardware", "failed-checks", "met-hardware", "program", "unknown",
             "no-verdict", "preemption", "met-program", "inconclusive", "restarted", "checking", "passed", "unchecked",
             "waiting")

// A task's report, without its findings and figures.
struct Task {
  std::uint32_t index = 0;
  std::uint32_t job = 0;  // 0 while it has no id of its own
  TaskOutcome outcome = TaskOutcome::waiting;
  JobState state = JobState::unchecked;
  bool job_failed = false;
  JobVerdict verdict;
  std::string reason;  // of its last try, as is `restart`
  int restart = 0;
  std::string headline;
  std::vector<std::string> notes;
};

// `pending` says that Slurm has it waiting to start.
Task make_task(std::uint32_t index, const JobReport& report, bool pending);

struct TaskGroup {
  TaskOutcome outcome = TaskOutcome::waiting;
  std::size_t count = 0;
  std::string tasks;    // "1-3,7", cut short if it is long
  std::string example;  // "4711_1": the task that the next two are about
  std::string headline;
  std::string advice;
};

struct ArrayReport {
  std::uint32_t array = 0;
  JobState state = JobState::unchecked;  // of the worst task
  std::string headline;                  // "1000 tasks: the hardware failed in 2, 998 passed"
  std::vector<TaskGroup> groups;         // tasks to which nothing happened are only counted in the headline
  std::vector<std::string> notes;
};

// The tasks must be in the order of their indexes. `notes` are about the array as a whole.
ArrayReport make_array_report(std::uint32_t array, const std::vector<Task>& tasks, std::vector<std::string> notes);

Lines to_text(const ArrayReport& report);
// `report` is of the job with the id that was asked for, and `tasks` is empty unless that id is an array's too.
std::string to_json_text(const JobReport& report, const std::vector<Task>& tasks);

}  // namespace sanity::report
