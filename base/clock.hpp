// The clock of all deadlines, and limits on waiting.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include "base/text.hpp"

namespace sanity::inline base {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Runs only while we ourselves do, so that a suspended job or a paused machine is not taken for a hang or a timeout.
// It must be read at least once in each `longest_step`.
class WakefulClock {
 public:
  WakefulClock() = default;
  explicit WakefulClock(Clock::duration longest_step) : longest_step_(longest_step) {}

  Clock::duration now() {
    const auto now = Clock::now();
    return total_ += std::min(now - std::exchange(last_, now), longest_step_);
  }

  // What Clock would show, had it stood still in our pauses.
  Clock::time_point time() { return start_ + now(); }

 private:
  Clock::duration longest_step_ = std::chrono::seconds(1);
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
  Clock::duration total_{};
};

// A wait that may be cut short from outside.
struct WaitLimit {
  Clock::time_point deadline = Clock::time_point::max();
  std::function<void()> tick = [] {};   // called several times a second; it may throw
  std::shared_ptr<WakefulClock> awake;  // if set, the deadline is by this clock, which all copies share

  Clock::time_point now() const { return awake ? awake->time() : Clock::now(); }
  bool has_passed() const { return now() >= deadline; }
};

// For work in a job, which Slurm can suspend.
inline WaitLimit while_awake(Clock::duration length, std::function<void()> tick = [] {}) {
  return {Clock::now() + length, std::move(tick), std::make_shared<WakefulClock>()};
}

}  // namespace sanity::inline base
