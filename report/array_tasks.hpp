// Finds the tasks of an array, among those that Slurm knows and in the stored index.
#pragma once

#include <optional>

#include "report/array_report.hpp"
#include "store/job_records.hpp"

namespace sanity::report {

struct FoundTasks {
  std::vector<Task> tasks;  // by index; none if the id is no array's
  std::vector<std::string> notes;
};

// `known` are the array's tasks in Slurm, which forgets them one by one.
FoundTasks find_tasks(std::uint32_t array, const std::vector<Job>& known, const store::JobRecords& store);

// The job id of a task that Slurm has forgotten.
std::optional<std::uint32_t> find_stored_task(std::uint32_t array, std::uint32_t index, const store::JobRecords& store);

}  // namespace sanity::report
