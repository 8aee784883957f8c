#include "core/watch/hang.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace sanity::inline core {
namespace {

// The others end soon after the first to die, of the errors that it causes them or by their launcher.
constexpr double aftermath_seconds = 60;

// Of one communicator. Each is weighed against all its ranks, and a job could claim any number.
constexpr std::size_t most_blocked_collectives = 8;

using RankSet = std::unordered_set<std::uint64_t>;

struct Members {
  int size = 0;
  bool size_is_known = false;
  // Of its collectives.
  std::uint64_t most_enqueued = 0;
  std::uint64_t least_enqueued = std::numeric_limits<std::uint64_t>::max();
  std::unordered_map<int, const WatchedRank*> by_rank;
  std::map<std::uint64_t, std::size_t> operations;  // places in Hang::operations, by how many have finished before
};

// Of a rank that others wait for, and that waits in no operation itself.
HangKind kind_at_root(const WatchedRank& rank) {
  if (rank.summary.state == ProcessState::gone) return HangKind::dead_process;
  if (rank.contact != NodeContact::reporting)
    return rank.contact == NodeContact::dead ? HangKind::dead_node : HangKind::unwatched;
  if (rank.summary.state == ProcessState::stopped) return HangKind::stopped;
  const auto is_held_up = [](const QueueState& queue) { return !queue.closed && queue.enqueued > queue.started; };
  if (rank.summary.still && std::ranges::any_of(rank.queues, is_held_up)) return HangKind::gpu;
  return rank.summary.incomplete ? HangKind::unwatched : HangKind::host;
}

// Of several roots, those with the surest sign are named. A rank can seem not to have started an operation only because
// it has had nothing to send yet, but one that has not enqueued it is certainly late.
std::ptrdiff_t weight_at_root(HangKind kind) {
  using enum HangKind;
  constexpr std::array order = {none, unwatched, gpu, host, stopped, dead_process, dead_node};
  return std::ranges::find(order, kind) - order.begin();
}

class WaitGraph {
 public:
  WaitGraph(const WatchedRanks& ranks, double now, double patience) : ranks_(ranks), now_(now), patience_(patience) {
    ranks.for_each([&](const WatchedRank& rank) { add_member(rank); });
    ranks.for_each([&](const WatchedRank& rank) { add_waits(rank); });
  }

  Hang follow() && {
    find_leaves();
    if (hang_.kind == HangKind::none || hang_.kind == HangKind::dead_process) find_first_dead();
    if (hang_.kind == HangKind::none && !hang_.unsettled) find_stuck_operation();
    if (hang_.kind == HangKind::none && !hang_.unsettled) find_cycle();
    // Every wait leads to an operation that all have started, though some of its ranks wait for more.
    if (hang_.kind == HangKind::none && !hang_.unsettled && !hang_.operations.empty()) hang_.kind = HangKind::network;
    if (hang_.kind != HangKind::none) hang_.unsettled = false;
    std::ranges::sort(hang_.roots);
    std::ranges::stable_partition(hang_.operations, [&](const BlockedOperation& operation) {
      if (hang_.kind == HangKind::network) return operation.all_started();
      return std::ranges::any_of(operation.awaited,
                                 [&](RankId id) { return std::ranges::binary_search(hang_.roots, id); });
    });
    return std::move(hang_);
  }

 private:
  void add_member(const WatchedRank& rank) {
    for (const QueueState& queue : rank.queues) {
      Members& members = communicators_[queue.name.communicator];
      members.size = std::max({members.size, queue.size, queue.name.rank + 1});
      members.size_is_known = members.size_is_known || queue.size > 0;
      if (queue.name.kind == QueueKind::collectives) {
        members.most_enqueued = std::max(members.most_enqueued, queue.enqueued);
        if (rank.is_alive() && !queue.closed) members.least_enqueued = std::min(members.least_enqueued, queue.enqueued);
      }
      // With NCCL_COMM_ID, a later step's communicator has the same hash.
      const WatchedRank*& member = members.by_rank[queue.name.rank];
      if (member == nullptr || (rank.is_alive() && !queue.closed)) member = &rank;
    }
  }

  const WatchedRank* member(const QueueName& name) const {
    const auto& members = communicators_.at(name.communicator).by_rank;
    const auto found = members.find(name.rank);
    return found == members.end() ? nullptr : found->second;
  }

  const QueueState* counterpart_of(const QueueState& queue) const {
    const WatchedRank* peer = member(queue.name.counterpart());
    return peer == nullptr ? nullptr : peer->queue(queue.name.counterpart());
  }

  // Where NCCL's kernel events come too early, an operation that another rank has yet to enqueue still cannot be over.
  std::optional<QueueState> wait_in(QueueState queue, const WatchedRank& rank) const {
    if (queue.is_running()) return queue;
    if (queue.closed || rank.summary.in_kernel || queue.name.kind == QueueKind::sends) return {};
    std::uint64_t matched = communicators_.at(queue.name.communicator).least_enqueued;
    if (queue.name.kind == QueueKind::recvs) {
      const QueueState* theirs = counterpart_of(queue);
      matched = theirs == nullptr ? queue.finished : theirs->enqueued;
    }
    if (queue.finished <= matched) return {};
    queue.finished = matched;
    return queue;
  }

  bool is_waiting(const WatchedRank& rank) const { return waiters_.contains(rank.id.key()); }

  void add_waits(const WatchedRank& rank) {
    if (!rank.is_running() || !rank.summary.still) return;
    for (const QueueState& reported : rank.queues) {
      const auto queue = wait_in(reported, rank);
      if (!queue) continue;
      waiters_.insert(rank.id.key());
      hang_.seconds = std::max<double>(hang_.seconds, rank.summary.still_seconds);
      std::size_t place = hang_.operations.size();
      if (queue->name.kind == QueueKind::collectives) {
        auto& places = communicators_.at(queue->name.communicator).operations;
        if (places.size() >= most_blocked_collectives && !places.contains(queue->finished)) continue;
        place = places.try_emplace(queue->finished, place).first->second;
      }
      if (place == hang_.operations.size()) hang_.operations.push_back(examine(*queue, rank));
      hang_.operations[place].waiting.push_back(rank.id);
    }
  }

  BlockedOperation examine(const QueueState& queue, const WatchedRank& waiter) {
    BlockedOperation operation{queue};
    RankIds halted;
    const auto weigh = [&](const WatchedRank& other, const QueueName& name) {
      if (other.is_running() && !other.summary.still && waiter.summary.still_seconds < patience_) {
        hang_.unsettled = true;
        return;
      }
      const QueueState* theirs = other.queue(name);
      const bool is_late =
          theirs == nullptr ||
          (other.is_running() && !theirs->closed ? theirs->started : theirs->finished) <= queue.finished;
      if (is_late) operation.awaited.push_back(other.id);
      if (!other.is_running() || (theirs != nullptr && theirs->closed)) halted.push_back(other.id);
    };
    if (queue.name.kind == QueueKind::collectives) {
      const Members& members = communicators_.at(queue.name.communicator);
      for (const auto& [rank, other] : members.by_rank) weigh(*other, {queue.name.communicator, queue.name.kind, rank});
      operation.unwatched = members.size - static_cast<int>(members.by_rank.size());
    } else if (const WatchedRank* peer = member(queue.name.counterpart())) {
      weigh(*peer, queue.name.counterpart());
    } else {
      operation.unwatched = 1;
    }
    // A kernel can finish before its host has sent the data on, and one that is aborted finishes too.
    if (operation.awaited.empty()) operation.awaited = std::move(halted);
    std::ranges::sort(operation.awaited);
    operation.awaited.erase(std::ranges::unique(operation.awaited).begin(), operation.awaited.end());
    return operation;
  }

  void find_leaves() {
    RankSet seen;
    for (const BlockedOperation& operation : hang_.operations) {
      if (operation.unwatched > 0 && operation.awaited.empty() && hang_.kind == HangKind::none)
        hang_.kind = HangKind::unwatched;
      for (const RankId id : operation.awaited) {
        const WatchedRank& rank = *ranks_.find(id);
        // A process with several GPUs can be waiting for one of its own.
        const bool waits_for_another = is_waiting(rank) && !std::ranges::binary_search(operation.waiting, id);
        if (waits_for_another || !seen.insert(id.key()).second) continue;
        const HangKind kind = kind_at_root(rank);
        if (weight_at_root(kind) > weight_at_root(hang_.kind)) {
          hang_.kind = kind;
          hang_.roots.clear();
        }
        if (kind == hang_.kind) hang_.roots.push_back(id);
      }
    }
  }

  bool left_work_undone(const WatchedRank& rank) const {
    const auto is_behind = [&](const QueueState& queue) {
      if (queue.name.kind == QueueKind::collectives)
        return communicators_.at(queue.name.communicator).most_enqueued > queue.enqueued;
      const QueueState* theirs = counterpart_of(queue);
      return theirs != nullptr && theirs->enqueued > queue.enqueued;
    };
    return std::ranges::any_of(rank.queues,
                               [&](const QueueState& q) { return q.started > q.finished || is_behind(q); });
  }

  // Nobody need be waiting for it any more.
  void find_first_dead() {
    double since = now_;
    for (const RankId id : hang_.roots) since = std::min(since, ranks_.find(id)->gone_at);
    since -= aftermath_seconds;
    std::vector<const WatchedRank*> dead;
    ranks_.for_each([&](const WatchedRank& rank) {
      // A job that has moved on has got over it.
      if (hang_.roots.empty() && rank.is_alive()) since = std::max(since, rank.moved_at - 5);
      if (rank.summary.state == ProcessState::gone && left_work_undone(rank)) dead.push_back(&rank);
    });
    std::erase_if(dead, [&](const WatchedRank* rank) { return rank->gone_at < since; });
    if (dead.empty()) return;
    const double first = std::ranges::min(dead, {}, &WatchedRank::gone_at)->gone_at;
    hang_.kind = HangKind::dead_process;
    hang_.roots.clear();
    for (const WatchedRank* rank : dead) {
      if (rank->gone_at <= first + rank_poll_seconds) hang_.roots.push_back(rank->id);
    }
  }

  // The Sends and Recvs of one group finish together, so one of them can be held up by another.
  void find_stuck_operation() {
    RankSet held_up;
    for (const BlockedOperation& operation : hang_.operations) {
      if (operation.all_started()) continue;
      for (const RankId id : operation.waiting) held_up.insert(id.key());
    }
    for (const BlockedOperation& operation : hang_.operations) {
      const QueueName& name = operation.queue.name;
      RankIds involved = operation.waiting;
      if (name.kind != QueueKind::collectives && operation.all_started()) {
        const QueueState* theirs = counterpart_of(operation.queue);
        if (theirs != nullptr && theirs->finished <= operation.queue.finished)
          involved.push_back(member(name.counterpart())->id);
      }
      if (std::ranges::any_of(involved, [&](RankId id) { return held_up.contains(id.key()); })) continue;
      hang_.kind = HangKind::network;
      hang_.certain =
          hang_.certain || name.kind != QueueKind::collectives || communicators_.at(name.communicator).size_is_known;
    }
  }

  // Takes away the ranks that nobody waits for, and their waits, until only those of a cycle are left.
  void find_cycle() {
    std::unordered_map<std::uint64_t, int> waited_for;
    std::unordered_multimap<std::uint64_t, std::size_t> waits_in;
    std::vector<std::size_t> waiters;
    for (const BlockedOperation& operation : hang_.operations) {
      for (const RankId id : operation.awaited) ++waited_for[id.key()];
      for (const RankId id : operation.waiting) waits_in.emplace(id.key(), waiters.size());
      waiters.push_back(operation.waiting.size());
    }
    std::vector<std::uint64_t> free;
    ranks_.for_each([&](const WatchedRank& rank) {
      if (is_waiting(rank) && waited_for[rank.id.key()] == 0) free.push_back(rank.id.key());
    });
    while (!free.empty()) {
      const auto [first, last] = waits_in.equal_range(free.back());
      free.pop_back();
      for (auto wait = first; wait != last; ++wait) {
        if (--waiters[wait->second] > 0) continue;
        for (const RankId id : hang_.operations[wait->second].awaited) {
          if (--waited_for[id.key()] == 0) free.push_back(id.key());
        }
      }
    }
    ranks_.for_each([&](const WatchedRank& rank) {
      if (is_waiting(rank) && waited_for[rank.id.key()] > 0) hang_.roots.push_back(rank.id);
    });
    if (!hang_.roots.empty()) hang_.kind = HangKind::deadlock;
  }

  const WatchedRanks& ranks_;
  double now_;
  double patience_;
  std::unordered_map<std::uint64_t, Members> communicators_;
  RankSet waiters_;
  Hang hang_;
};

}  // namespace

Hang find_hang(const WatchedRanks& ranks, double now, double patience) {
  bool is_worth_it = false;
  bool all_are_still = true;
  ranks.for_each([&](const WatchedRank& rank) {
    const bool just_died = rank.summary.state == ProcessState::gone && now - rank.gone_at < aftermath_seconds;
    is_worth_it = is_worth_it || (rank.is_running() && rank.summary.still && rank.summary.in_kernel) || just_died;
    all_are_still = all_are_still && (rank.summary.still || !rank.is_alive());
  });
  return is_worth_it || all_are_still ? WaitGraph(ranks, now, patience).follow() : Hang();
}

}  // namespace sanity::inline core
