// The stalls and stragglers of a watched job, and the guessed patterns that they outrank. Nothing here asks Prometheus.
#pragma once

#include "tools/monitor/query/patterns.hpp"
#include "tools/monitor/query/watched_job.hpp"

namespace sanity::monitor {

struct StallSign {
  HangKind kind = HangKind::none;
  std::vector<RankPlace> culprits;
  double seconds = 0;
  std::size_t last = 0;  // its last point on the job's grid
  bool over = false;     // the watch saw it end
};

// The stragglers of one cause.
struct StragglerSign {
  StragglerCause cause = StragglerCause::unknown;
  std::vector<Straggler> ranks;  // as each was last seen, the costliest first
  std::size_t first = 0;
  std::size_t last = 0;
  Values cost;  // of the first of them, on the job's grid
};

// The latest of each kind. A checkpoint looks like a stall, so one that is over counts only if it lasted 5 minutes.
std::vector<StallSign> stalls_in(const WatchedJob& job);
// Only those on these nodes, unless there is none.
std::vector<StragglerSign> stragglers_in(const WatchedJob& job, const Names& nodes);

// Whether the watch explains or contradicts a pattern that was guessed from one of the job's GPUs.
bool outranks(const WatchedJob& job, const Sign& guess);

}  // namespace sanity::monitor
