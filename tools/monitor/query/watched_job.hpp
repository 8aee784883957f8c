// What the watch said of a job over time, as Prometheus has it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/job_pace.hpp"
#include "tools/monitor/query/scope.hpp"

namespace sanity::monitor {

// The names are the keys in JSON.
enum class Pace : std::uint8_t {
  ranks,
  unwatched_ranks,
  step_seconds,
  operations_per_second,
  waiting_share,
  pause_seconds,
  stalled,
  stalls,
  stalled_seconds
};
SANITY_NAMES(Pace, "ranks", "unwatched_ranks", "step_seconds", "operations_per_second", "waiting_share",
             "pause_seconds", "stalled", "stalls", "stalled_seconds")

struct CulpritTrace {
  RankPlace place;  // empty where the watch names nobody
  HangKind kind = HangKind::none;
  Values seconds;  // that the stall had lasted
};

struct StragglerTrace {
  RankPlace place;
  StragglerCause cause = StragglerCause::unknown;
  Values slower;
  Values cost;
  Values gpu_hours_lost;
};

// All values are on the grid, and each is the latest of its step.
struct WatchedJob {
  std::string id;
  std::string user;
  Grid grid;
  std::array<Values, names(Pace()).size()> pace;
  std::vector<CulpritTrace> culprits;
  std::vector<StragglerTrace> stragglers;

  const Values& operator[](Pace figure) const { return pace.at(static_cast<std::size_t>(figure)); }
  Values& operator[](Pace figure) { return pace.at(static_cast<std::size_t>(figure)); }
};

// The scope's job, or else the jobs that ran on its nodes, for as long as they did.
std::vector<WatchedJob> fetch_watched_jobs(const Prometheus& prometheus, const Scope& scope, const Grid& grid);

// The index of the last value that is no gap.
std::optional<std::size_t> last_known(const Values& values);

}  // namespace sanity::monitor
