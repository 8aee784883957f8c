#include "report/array_report.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace sanity::report {
namespace {

constexpr std::size_t most_places = 5;
constexpr std::size_t most_task_notes = 5;
constexpr std::size_t max_list_bytes = 50;

// By TaskOutcome.
constexpr auto tallies = std::to_array<std::string_view>(
    {"a node failed in {}", "the hardware failed in {}", "the checks failed in {}", "{} met a hardware fault",
     "the program failed in {}", "{} failed with no cause found", "{} failed with no verdict", "{} preempted",
     "{} met an error of the program", "{} inconclusive", "{} passed after a restart", "{} being checked", "{} passed",
     "{} unchecked", "{} waiting"});
static_assert(tallies.size() == static_cast<std::size_t>(TaskOutcome::waiting) + 1);

using Members = std::vector<const Task*>;

TaskOutcome outcome_of(const JobReport& report, bool pending) {
  const JobCause cause = report.verdict.cause;
  if (cause == JobCause::node_failure) return TaskOutcome::node_failure;
  if (cause == JobCause::hardware && report.job_failed) return TaskOutcome::hardware;
  if (report.state == JobState::failed) return TaskOutcome::failed_checks;
  if (cause == JobCause::hardware) return TaskOutcome::met_hardware;
  if (cause == JobCause::program) return report.job_failed ? TaskOutcome::program : TaskOutcome::met_program;
  if (cause == JobCause::preemption) return TaskOutcome::preemption;
  if (cause == JobCause::unknown) return TaskOutcome::unknown;
  if (report.job_failed) return TaskOutcome::no_verdict;
  if (report.state == JobState::inconclusive) return TaskOutcome::inconclusive;
  if (report.state == JobState::checking) return TaskOutcome::checking;
  if (report.state == JobState::passed) return report.tries.size() > 1 ? TaskOutcome::restarted : TaskOutcome::passed;
  return pending ? TaskOutcome::waiting : TaskOutcome::unchecked;
}

std::string list_indexes(const Members& members) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < members.size(); first = ++last) {
    if (list.size() > max_list_bytes) return list + ",...";
    while (last + 1 < members.size() && members[last + 1]->index == members[last]->index + 1) ++last;
    list += fmt::format("{}{}", list.empty() ? "" : ",", members[first]->index);
    if (last > first) list += fmt::format("-{}", members[last]->index);
  }
  return list;
}

// The places that struck the most tasks get a group each, and the others share the last.
std::vector<Members> split_by_place(const Members& members) {
  std::map<std::pair<Names, std::string>, Members> places;
  for (const Task* task : members) places[{task->verdict.nodes, task->verdict.device}].push_back(task);
  std::vector<Members> groups;
  groups.reserve(places.size());
  for (auto& [place, struck] : places) groups.push_back(std::move(struck));
  std::ranges::stable_sort(groups, std::greater(), &Members::size);
  for (; groups.size() > most_places + 1; groups.pop_back())
    std::ranges::copy(groups.back(), std::back_inserter(groups[most_places]));
  std::ranges::sort(groups.back(), {}, &Task::index);
  return groups;
}

TaskGroup group_of(std::uint32_t array, const Members& members) {
  const Task& first = *members.front();
  return {.outcome = first.outcome,
          .count = members.size(),
          .tasks = list_indexes(members),
          .example = fmt::format("{}_{}", array, first.index),
          .headline = first.headline,
          .advice = printable(first.verdict.advice, 600)};
}

JobState worst_state(const std::vector<Task>& tasks) {
  JobState worst = JobState::unchecked;
  for (const Task& task : tasks) worst = std::max(worst, task.state);
  return worst;
}

}  // namespace

Task make_task(std::uint32_t index, const JobReport& report, bool pending) {
  Task task{.index = index,
            .job = report.job,
            .outcome = outcome_of(report, pending),
            .state = report.state,
            .job_failed = report.job_failed,
            .verdict = report.verdict,
            .headline = headline_of(report),
            .notes = report.notes};
  if (report.tries.empty()) return task;
  const Try& last = report.tries.back();
  task.reason = last.reason;
  task.restart = last.restart;
  if (task.outcome == TaskOutcome::failed_checks) task.headline = describe_try(last.restart, last.outcome, last.reason);
  if (task.outcome == TaskOutcome::restarted) task.headline = fmt::format("passed on try {}", last.restart + 1);
  return task;
}

ArrayReport make_array_report(std::uint32_t array, const std::vector<Task>& tasks, std::vector<std::string> notes) {
  ArrayReport report{.array = array, .state = worst_state(tasks), .notes = std::move(notes)};
  std::map<TaskOutcome, Members> by_outcome;
  std::size_t task_notes = 0;
  for (const Task& task : tasks) {
    by_outcome[task.outcome].push_back(&task);
    for (const std::string& note : task.notes) {
      if (++task_notes <= most_task_notes) report.notes.push_back(fmt::format("task {}: {}", task.index, note));
    }
  }
  if (task_notes > most_task_notes)
    report.notes.push_back(fmt::format("and {} more; --json lists them", task_notes - most_task_notes));
  Lines counts;
  for (const auto& [outcome, members] : by_outcome) {
    counts.push_back(fmt::format(fmt::runtime(tallies.at(static_cast<std::size_t>(outcome))), members.size()));
    if (outcome > TaskOutcome::restarted) continue;
    const bool has_place = outcome <= TaskOutcome::met_hardware && outcome != TaskOutcome::failed_checks;
    for (const Members& alike : has_place ? split_by_place(members) : std::vector<Members>{members})
      report.groups.push_back(group_of(array, alike));
  }
  report.headline = fmt::format("{}: {}", counted(tasks.size(), "task"), join(counts));
  return report;
}

Lines to_text(const ArrayReport& report) {
  Lines lines = {fmt::format("array {}, {}", report.array, report.headline)};
  for (const TaskGroup& group : report.groups) {
    lines.push_back(group.count == 1 ? fmt::format("task {}: {}", group.tasks, group.headline)
                                     : fmt::format("{} tasks ({}), such as {}: {}", group.count, group.tasks,
                                                   group.example, group.headline));
    if (!group.advice.empty()) lines.push_back("  " + group.advice);
  }
  if (!report.groups.empty())
    lines.push_back(fmt::format("'sanity-check report {}' shows one task in full.", report.groups.front().example));
  for (const std::string& note : report.notes) lines.push_back("note: " + note);
  return lines;
}

}  // namespace sanity::report
