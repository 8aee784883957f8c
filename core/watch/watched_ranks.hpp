// The latest that the batch host has heard of each of a job's ranks.
#pragma once

#include "core/model/job_pace.hpp"
#include "core/watch/node_report.hpp"

namespace sanity::inline core {

struct RankId {
  std::uint32_t node = 0;  // its place among the job's
  std::int32_t pid = 0;

  auto operator<=>(const RankId&) const = default;
  std::uint64_t key() const { return std::uint64_t{node} << 32 | static_cast<std::uint32_t>(pid); }
};

using RankIds = std::vector<RankId>;

// No list of ranks that is kept or shown is longer.
constexpr std::size_t most_named_ranks = 16;

// A node that is `silent` may only have lost its daemon. One that is `dead` answers no call at all.
enum class NodeContact : std::uint8_t { silent, reporting, dead };

struct WatchedRank {
  RankId id;
  RankSummary summary;
  std::vector<QueueState> queues;  // by name
  NodeContact contact = NodeContact::reporting;
  double moved_at = 0;
  double gone_at = 0;
  std::uint32_t slots_seen = 0;

  bool is_alive() const { return contact == NodeContact::reporting && summary.state != ProcessState::gone; }
  bool is_running() const { return contact == NodeContact::reporting && summary.state == ProcessState::running; }
  const QueueState* queue(const QueueName& name) const;
};

struct WatchedNode {
  std::string name;
  NodeContact contact = NodeContact::silent;
  double heard_at = 0;
  std::vector<WatchedRank> ranks;
};

class WatchedRanks {
 public:
  explicit WatchedRanks(const Names& nodes);

  // Calls `on_new` for each queue of collectives that it has not seen before.
  void hear(std::uint32_t node, const NodeReport& report, double now,
            const std::function<void(const QueueName&)>& on_new);
  void set_contact(std::uint32_t node, NodeContact contact);

  const std::vector<WatchedNode>& nodes() const { return nodes_; }
  void for_each(const auto& visit) const {
    for (const WatchedNode& node : nodes_) {
      for (const WatchedRank& rank : node.ranks) visit(rank);
    }
  }
  const WatchedRank* find(RankId id) const;
  RankPlace place(RankId id) const;
  // The first most_named_ranks of them, by rank.
  std::vector<RankPlace> places(const RankIds& ids) const;
  // The most that any communicator in use lacks, or those that have run out of room.
  int count_unwatched() const;

 private:
  std::vector<WatchedNode> nodes_;
};

}  // namespace sanity::inline core
