// Follows the ranks' waits through all communicators to their root. Only counts are compared, so no clocks must agree.
#pragma once

#include "core/watch/watched_ranks.hpp"

namespace sanity::inline core {

// An operation that has started on some ranks and does not finish.
struct BlockedOperation {
  QueueState queue;   // of the first rank that waits in it
  RankIds waiting;    // in order, as the next are
  RankIds awaited;    // those that have not started it, or cannot go on with it
  int unwatched = 0;  // those that may not have

  bool all_started() const { return awaited.empty() && unwatched == 0; }
};

struct Hang {
  HangKind kind = HangKind::none;
  RankIds roots;
  std::vector<BlockedOperation> operations;  // those nearest to the root first
  double seconds = 0;                        // of the longest wait
  // Ranks are waiting for one that has just moved. Its next report may change the picture.
  bool unsettled = false;
  // For the network: every rank of the operation is known to have started it, and to wait for nothing else.
  bool certain = false;
};

// `patience` is how long a rank that moves may keep others waiting before it is taken for their root.
Hang find_hang(const WatchedRanks& ranks, double now, double patience);

}  // namespace sanity::inline core
