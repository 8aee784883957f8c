#include "core/watch/watched_ranks.hpp"

#include <algorithm>
#include <unordered_map>

namespace sanity::inline core {
namespace {

void update_rank(WatchedRank& rank, const RankReport& report, double now,
                 const std::function<void(const QueueName&)>& on_new) {
  const bool was_gone = rank.summary.state == ProcessState::gone;
  // Another process, or another program, has the same id.
  if (report.summary.operations < rank.summary.operations) rank.slots_seen = 0;
  rank.summary = report.summary;
  rank.contact = NodeContact::reporting;
  rank.moved_at = now - report.summary.still_seconds;
  if (!was_gone) rank.gone_at = now - report.summary.gone_seconds;
  if (report.summary.same_queues) return;
  rank.queues = report.queues;
  const std::uint32_t seen = rank.slots_seen;
  for (const QueueState& queue : rank.queues) {
    if (queue.name.kind != QueueKind::collectives || queue.slot < seen) continue;
    on_new(queue.name);
    rank.slots_seen = std::max<std::uint32_t>(rank.slots_seen, queue.slot + 1);
  }
}

}  // namespace

const QueueState* WatchedRank::queue(const QueueName& name) const {
  const auto found = std::ranges::lower_bound(queues, name, {}, &QueueState::name);
  return found != queues.end() && found->name == name ? &*found : nullptr;
}

WatchedRanks::WatchedRanks(const Names& nodes) {
  for (const std::string& name : nodes) nodes_.push_back({name});
}

void WatchedRanks::hear(std::uint32_t node, const NodeReport& report, double now,
                        const std::function<void(const QueueName&)>& on_new) {
  WatchedNode& own = nodes_.at(node);
  own.contact = NodeContact::reporting;
  own.heard_at = now;
  const auto pid_of = [](const WatchedRank& rank) { return rank.id.pid; };
  // Those of the report move to the front, in its order. Any other is no longer known, which is not to say dead.
  for (std::size_t i = 0; i < report.size(); ++i) {
    const std::int32_t pid = report[i].summary.pid;
    const auto found =
        std::ranges::find(own.ranks.begin() + static_cast<std::ptrdiff_t>(i), own.ranks.end(), pid, pid_of);
    const std::size_t place = found - own.ranks.begin();
    if (place == own.ranks.size()) own.ranks.push_back({{node, pid}});
    if (place != i) std::swap(own.ranks[i], own.ranks[place]);
    update_rank(own.ranks[i], report[i], now, on_new);
  }
  own.ranks.resize(report.size());
}

void WatchedRanks::set_contact(std::uint32_t node, NodeContact contact) {
  nodes_.at(node).contact = contact;
  for (WatchedRank& rank : nodes_[node].ranks) rank.contact = contact;
}

const WatchedRank* WatchedRanks::find(RankId id) const {
  const auto& ranks = nodes_.at(id.node).ranks;
  const auto found = std::ranges::find(ranks, id, &WatchedRank::id);
  return found == ranks.end() ? nullptr : &*found;
}

RankPlace WatchedRanks::place(RankId id) const {
  const WatchedRank* rank = find(id);
  return {rank == nullptr ? -1 : rank->summary.rank, nodes_.at(id.node).name, id.pid};
}

std::vector<RankPlace> WatchedRanks::places(const RankIds& ids) const {
  std::vector<RankPlace> named;
  for (std::size_t i = 0; i < std::min(ids.size(), most_named_ranks); ++i) named.push_back(place(ids[i]));
  std::ranges::sort(named);
  return named;
}

int WatchedRanks::count_unwatched() const {
  struct Count {
    int size = 0;
    int seen = 0;
  };
  std::unordered_map<std::uint64_t, Count> counts;
  int most = 0;
  for_each([&](const WatchedRank& rank) {
    if (rank.is_alive() && rank.summary.overflowed) ++most;
    if (!rank.is_alive() && rank.summary.state != ProcessState::gone) return;
    for (const QueueState& queue : rank.queues) {
      if (queue.name.kind != QueueKind::collectives) continue;
      Count& count = counts[queue.name.communicator];
      ++count.seen;
      if (rank.is_alive() && !queue.closed) count.size = std::max({count.size, queue.size, queue.name.rank + 1});
    }
  });
  for (const auto& [communicator, count] : counts) most = std::max(most, count.size - count.seen);
  return most;
}

}  // namespace sanity::inline core
