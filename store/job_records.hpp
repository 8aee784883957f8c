// Records as files under state_dir or shared_dir: jobs/JOB/RESTART.STAGE.NODE.json, readable by everyone.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "core/model/record.hpp"

namespace sanity::store {

struct StoredJob {
  std::vector<Record> records;
  std::vector<std::string> notes;  // on what could not be read, or was left out
};

class JobRecords {
 public:
  explicit JobRecords(const fs::path& root) : jobs_(root / "jobs") {}

  // By rename, so that a reader sees the whole record or none. Throws std::system_error.
  void write(const Record& record, bool sync = true) const;
  std::optional<Record> read(std::uint32_t job, int restart, Stage stage, const std::string& node) const;
  StoredJob read_job(std::uint32_t job) const;
  fs::path folder_of(std::uint32_t job) const { return jobs_ / std::to_string(job); }

  // Removes the jobs that have not been written to for so long. It looks once an hour, however often it is called.
  void prune(std::chrono::seconds keep, std::int64_t now) const;
  // Whatever their age, once there are twice as many.
  void keep_newest(std::size_t most) const;

 private:
  fs::path file_of(std::uint32_t job, int restart, Stage stage, const std::string& node) const;

  fs::path jobs_;
};

}  // namespace sanity::store
