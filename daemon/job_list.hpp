// The node's running jobs, read again only when a prolog or an epilog has changed them.
#pragma once

#include "store/running_jobs.hpp"

namespace sanity::daemon {

class JobList {
 public:
  explicit JobList(const Config& config) : running_(config) {}

  // Returns whether they were read again.
  bool refresh() {
    std::error_code absent;
    const auto written = fs::last_write_time(running_.folder(), absent);
    if (written == written_ && settled_) return false;
    // Two changes can fall within one tick of the file system's clock, so the list is read once more.
    settled_ = std::exchange(written_, written) == written;
    jobs_ = running_.all();
    return true;
  }

  const std::vector<store::RunningJob>& jobs() const { return jobs_; }

 private:
  store::RunningJobs running_;
  std::vector<store::RunningJob> jobs_;
  fs::file_time_type written_;
  bool settled_ = false;
};

}  // namespace sanity::daemon
