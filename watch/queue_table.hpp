// Hands out the queues of a process's memory, and finds them again in constant time, without a lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <tuple>

#include "core/protocol/rank_memory.hpp"

namespace sanity::watch {

constexpr std::uint32_t most_queues = std::tuple_size_v<decltype(RankMemory::queues)>;
constexpr std::uint32_t no_queue = most_queues;
constexpr int most_ranks = (1 << 28) - 1;

// One rank of one communicator.
struct Member {
  std::uint64_t communicator = 0;
  int rank = 0;
  int size = 0;
};

struct QueueKey {
  std::uint32_t member = 0;  // our own number for it, from 1, since a process may hold several ranks
  QueueKind kind = QueueKind::collectives;
  int peer = -1;
};

class QueueTable {
 public:
  explicit QueueTable(RankMemory& memory) : memory_(memory) {}

  // Both may return no_queue.
  std::uint32_t find(const QueueKey& key) const;
  std::uint32_t find_or_add(const QueueKey& key, const Member& member);

  void close_all_of(std::uint32_t member);

 private:
  RankMemory& memory_;
  // A hash table that is at most half full. Each word has a key and its queue, or is 0.
  std::array<std::atomic<std::uint64_t>, 2UL * most_queues> words_{};
};

}  // namespace sanity::watch
