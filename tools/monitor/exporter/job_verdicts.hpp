// The verdicts of this node's postmortems on failed jobs, as metrics.
#pragma once

#include <cstdint>
#include <map>

#include "core/model/record.hpp"
#include "tools/monitor/exporter/metrics.hpp"

namespace sanity::monitor {

class JobVerdicts {
 public:
  // Those that were given before `since` are shown, but not counted.
  explicit JobVerdicts(std::int64_t since) : since_(since) {}

  void take(const Record& postmortem);
  void add_to(Metrics& metrics, std::int64_t now);

 private:
  struct Given {
    JobVerdict verdict;
    std::int64_t time = 0;
  };

  std::int64_t since_;
  std::map<JobCause, double> counts_;
  std::map<std::pair<std::uint32_t, int>, Given> recent_;  // by job and restart
};

}  // namespace sanity::monitor
