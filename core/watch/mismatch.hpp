// Finds operations that differ between the ranks that must match in them. NCCL does not check that, and such a job can
// run on with wrong data.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/watch/watched_ranks.hpp"

namespace sanity::inline core {

// The ranks that agree with each other on one operation, and on all before it.
struct Agreement {
  std::uint64_t digest = 0;
  Signature signature = 0;
  int count = 0;
  RankIds ranks;    // the first few
  QueueName queue;  // of the first
};

struct Mismatch {
  std::uint64_t index = 0;       // the lowest at which the ranks are known to differ
  std::vector<Agreement> sides;  // at that index
  RankIds culprits;
  double found_at = 0;

  // Otherwise the first difference came earlier, and is no longer in the ranks' memory.
  bool is_first_difference() const { return as_matched(sides[0].signature) != as_matched(sides[1].signature); }
  bool is_collective() const { return sides[0].queue.kind == QueueKind::collectives; }
};

class MismatchFinder {
 public:
  // Once for each rank of each communicator.
  void add_member(const QueueName& queue);
  void hear(RankId rank, const OperationMark& mark, double now);
  // One among collectives comes first, and then the earliest.
  std::optional<Mismatch> find() const;
  // Drops what was heard of queues that have been quiet for long, and a mismatch whose ranks are gone.
  void tidy(const WatchedRanks& ranks, double now);

 private:
  using Votes = std::vector<Agreement>;
  struct Comparison {
    std::map<std::uint64_t, Votes> by_index;
    std::optional<double> differs_since;
    double heard_at = 0;
  };
  struct NameHash {
    std::size_t operator()(const QueueName& name) const;
  };

  static Mismatch describe(const Comparison& comparison);

  std::unordered_map<QueueName, Comparison, NameHash> comparisons_;
  std::set<QueueName> differing_;
  std::unordered_set<QueueName, NameHash> members_;
  // With NCCL_COMM_ID, several communicators have one hash. Their operations cannot be told apart.
  std::set<std::uint64_t> ambiguous_;
};

}  // namespace sanity::inline core
