// Records as files under state_dir or shared_dir: jobs/JOB/RESTART.STAGE.NODE.json, readable by everyone.
// arrays/ARRAY/TASK.json holds the job id of each task whose records name their array.
// failed/JOB/RESTART.STAGE.NODE.json marks each record with a failure, so that they can be found among millions.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/record.hpp"

namespace sanity::store {

struct StoredJob {
  std::vector<Record> records;
  std::vector<std::string> notes;  // on what could not be read, or was left out
};

// Whether root has seen the checks fail.
inline bool has_failure(const Record& record) {
  return record.stage != Stage::gate && !record.reason.empty();
}

class JobRecords {
 public:
  explicit JobRecords(const fs::path& root)
      : jobs_(root / "jobs"), arrays_(root / "arrays"), failed_(root / "failed") {}

  // By rename, so that a reader sees the whole record or none. Throws std::system_error.
  void write(const Record& record, bool sync = true) const;
  std::optional<Record> read(std::uint32_t job, int restart, Stage stage, const std::string& node) const;
  StoredJob read_job(std::uint32_t job) const;
  // Those that have been written to since then, by their id.
  std::vector<std::uint32_t> jobs_since(std::int64_t time) const;
  std::vector<std::uint32_t> failed_jobs_since(std::int64_t time) const;
  std::vector<Record> read_failures(std::uint32_t job) const;
  fs::path folder_of(std::uint32_t job) const { return jobs_ / std::to_string(job); }
  // The job ids of an array's tasks, by their index. A task's records may have been pruned since.
  std::map<std::uint32_t, std::uint32_t> tasks_of(std::uint32_t array) const;
  std::optional<std::uint32_t> job_of_task(std::uint32_t array, std::uint32_t task) const;

  // Removes the jobs and arrays that have not been written to for so long. It looks once an hour, however often it is
  // called.
  void prune(std::chrono::seconds keep, std::int64_t now) const;
  // Whatever their age, once there are twice as many.
  void keep_newest(std::size_t most) const;

 private:
  fs::path file_of(std::uint32_t job, int restart, Stage stage, const std::string& node) const;
  fs::path file_of_task(std::uint32_t array, std::uint32_t task) const;

  fs::path jobs_;
  fs::path arrays_;
  fs::path failed_;
};

}  // namespace sanity::store
