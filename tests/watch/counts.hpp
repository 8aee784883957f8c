// A queue's three counts, in a form that a test can compare and print.
#pragma once

#include <array>
#include <cstdint>

#include "core/protocol/rank_memory.hpp"

namespace sanity::watch {

// Enqueued, started and finished.
using Counts = std::array<std::uint64_t, 3>;

// Read from the last to the first, so that they are in order even while they grow.
inline Counts counts_of(const SharedQueue& queue) {
  const std::uint64_t finished = queue.finished;
  const std::uint64_t started = queue.started;
  return {queue.enqueued, started, finished};
}

}  // namespace sanity::watch
