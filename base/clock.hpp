// The clock of all deadlines, and limits on waiting.
#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include "base/text.hpp"

namespace sanity::inline base {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// A wait that may be cut short from outside.
struct WaitLimit {
  Clock::time_point deadline = Clock::time_point::max();
  std::function<void()> tick = [] {};  // called several times a second; it may throw
};

// Measures silence only while we ourselves run, so that a suspended job or a paused machine is not taken for a hang.
class WakefulClock {
 public:
  Clock::duration now() {
    const auto now = Clock::now();
    return total_ += std::min<Clock::duration>(now - std::exchange(last_, now), std::chrono::seconds(1));
  }

 private:
  Clock::time_point last_ = Clock::now();
  Clock::duration total_{};
};

}  // namespace sanity::inline base
