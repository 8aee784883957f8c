// Keeps a daemon-gather running for each watched job that this node may have to gather.
#pragma once

#include "base/process.hpp"
#include "daemon/rate_limit.hpp"
#include "store/running_jobs.hpp"

namespace sanity::daemon {

class Gatherers {
 public:
  // Once a second. One whose job has gone is killed.
  void keep(const Config& config, const std::vector<store::RunningJob>& jobs, Clock::time_point now);

 private:
  struct Gatherer {
    bool is_first_node = false;
    bool is_needed = true;
    std::unique_ptr<Process> process;
    // Each start asks Slurm.
    RateLimit starts{3, std::chrono::seconds(30)};
  };

  std::map<std::pair<std::uint32_t, int>, Gatherer> gatherers_;  // by job and restart
};

}  // namespace sanity::daemon
