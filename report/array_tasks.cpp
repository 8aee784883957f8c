#include "report/array_tasks.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace sanity::report {
namespace {

// The index can outlive a task's records, and Slurm may have given the id to another job since.
bool is_of_task(const store::StoredJob& stored, std::uint32_t array, std::uint32_t index) {
  return std::ranges::any_of(stored.records, [&](const Record& record) {
    return record.array == array && record.task == std::to_string(index);
  });
}

// A gate knows whether its job is a task.
bool is_of_plain_job(const store::StoredJob& stored) {
  return std::ranges::any_of(stored.records, [](const Record& r) { return r.stage == Stage::gate && r.array == 0; });
}

Task read_task(std::uint32_t index, std::uint32_t job, store::StoredJob stored, const Job& known) {
  JobReport report = make_job_report(job, std::move(stored.records), known);
  report.notes = std::move(stored.notes);
  return make_task(index, report, known.is_pending());
}

}  // namespace

FoundTasks find_tasks(std::uint32_t array, const std::vector<Job>& known, const store::JobRecords& store) {
  const auto indexed = store.tasks_of(array);
  if (known.empty() && (indexed.empty() || is_of_plain_job(store.read_job(array)))) return {};
  std::map<std::uint32_t, Task> tasks;
  // A task gets an id of its own as it starts, and the last one keeps the array's.
  const bool id_is_shared = std::ranges::count(known, array, &Job::id) > 1;
  for (const Job& job : known) {
    const auto index = static_cast<std::uint32_t>(std::strtoul(job.array_task.c_str(), nullptr, 10));
    tasks[index] = id_is_shared && job.id == array ? read_task(index, 0, {}, job)
                                                   : read_task(index, job.id, store.read_job(job.id), job);
  }
  const std::size_t in_slurm = tasks.size();
  for (const auto& [index, job] : indexed) {
    if (tasks.contains(index)) continue;
    store::StoredJob stored = store.read_job(job);
    if (is_of_task(stored, array, index)) tasks[index] = read_task(index, job, std::move(stored), {});
  }
  FoundTasks found;
  for (auto& [index, task] : tasks) found.tasks.push_back(std::move(task));
  if (tasks.size() > in_slurm)
    found.notes.emplace_back(
        "Of the tasks that Slurm no longer lists, only those whose records name the array are shown.");
  return found;
}

std::optional<std::uint32_t> find_stored_task(std::uint32_t array, std::uint32_t index,
                                              const store::JobRecords& store) {
  const auto job = store.job_of_task(array, index);
  return job && is_of_task(store.read_job(*job), array, index) ? job : std::nullopt;
}

}  // namespace sanity::report
