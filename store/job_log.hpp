// The jobs that have run on this node, with their GPUs: state_dir/job-log, a line for each start and each end.
#pragma once

#include "core/model/record.hpp"

namespace sanity::store {

class JobLog {
 public:
  explicit JobLog(const Config& config) : config_(config) {}

  // A failure to write is only logged.
  void note_start(const Record& prolog) const;
  void note_end(std::uint32_t job, std::int64_t time) const;

  // Fills in the jobs that had the device at some time after its last pass, but for the try that `unstarted` began.
  void list_jobs(Exposure& exposure, const Record& unstarted = {}) const;

 private:
  void append(const std::string& line) const;

  const Config& config_;
};

}  // namespace sanity::store
