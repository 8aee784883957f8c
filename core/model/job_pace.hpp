// How a watched job is doing, in the figures that anyone may see. The node that gathers the job keeps them in a file.
#pragma once

#include "base/json.hpp"
#include "core/model/hang_kind.hpp"

namespace sanity::inline core {

struct RankPlace {
  int rank = -1;  // -1 if it is not known
  std::string node;
  int pid = 0;

  auto operator<=>(const RankPlace&) const = default;
};

enum class StragglerCause : std::uint8_t { unknown, job, hardware };
SANITY_NAMES(StragglerCause, "unknown", "job", "hardware")

struct Straggler {
  RankPlace place;
  double slower = 0;          // its own work takes this much longer than that of its peers: 0.05 for 5%
  double cost = 0;            // the share of the job's time that this loses
  double gpu_hours_lost = 0;  // by all ranks, since it began
  StragglerCause cause = StragglerCause::unknown;
  std::string evidence;  // for people
};

struct JobPace {
  std::int64_t time = 0;  // of these figures, in seconds since 1970
  int ranks = 0;          // that report, and are alive
  int unwatched_ranks = 0;
  double step_seconds = 0;           // 0 until the job has shown a pattern
  double waiting_share = 0;          // of a step, that the median rank spends in NCCL's kernels
  double operations_per_second = 0;  // of the mean rank
  // Of the present wait: how long it has lasted, its root, and whether it is unusual for this job.
  double pause_seconds = 0;
  HangKind hang = HangKind::none;
  std::vector<RankPlace> culprits;  // at most 16
  bool stalled = false;
  // Of the unusual pauses so far, the present one included.
  int stalls = 0;
  double stalled_seconds = 0;
  std::vector<Straggler> stragglers;  // at most 8, the costliest first
};

SANITY_DECLARE_JSON(RankPlace)
SANITY_DECLARE_JSON(Straggler)
SANITY_DECLARE_JSON(JobPace)

}  // namespace sanity::inline core
