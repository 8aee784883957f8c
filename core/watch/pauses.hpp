// Learns how long a job's pauses are, so that its checkpoints are not news each time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace sanity::inline core {

enum class PauseChange : std::uint8_t { none, became_unusual, ended };

class PauseLog {
 public:
  // Of a pause that looks like a checkpoint, and of one that looks like nothing healthy.
  static constexpr double least_unusual = 10;
  static constexpr double least_suspicious = 5;

  explicit PauseLog(double stall_seconds) : stall_seconds_(stall_seconds) {}

  // `seconds` is the length of the present pause, and `step_seconds` 0 while the job has shown no step.
  PauseChange update(double seconds, double step_seconds, bool is_suspicious) {
    const bool has_ended = seconds < std::min(seconds_ / 2, least_suspicious);
    if (has_ended) {
      // A first compilation says nothing of the pauses to come.
      if ((step_seconds_ > 0 || count_ > 1) && !was_suspicious_) longest_ = std::max(longest_, seconds_);
      if (is_unusual_) past_seconds_ += last_seconds_ = seconds_;
      was_suspicious_ = false;
      seconds_ = 0;
    }
    seconds_ = std::max(seconds_, seconds);
    if (has_ended && std::exchange(is_unusual_, false)) return PauseChange::ended;
    step_seconds_ = step_seconds;
    const double usual = is_suspicious ? least_suspicious : std::max({least_unusual, 3 * step_seconds, 1.5 * longest_});
    if (is_unusual_ || seconds < std::min(usual, stall_seconds_)) return PauseChange::none;
    is_unusual_ = true;
    was_suspicious_ = is_suspicious;
    ++count_;
    return PauseChange::became_unusual;
  }

  // The present pause was none of the job's.
  void cancel() {
    if (std::exchange(is_unusual_, false)) --count_;
    seconds_ = 0;
  }

  bool is_unusual() const { return is_unusual_; }
  // Of the unusual ones.
  int count() const { return count_; }
  double total_seconds() const { return past_seconds_ + (is_unusual_ ? seconds_ : 0); }
  double last_seconds() const { return last_seconds_; }

 private:
  double stall_seconds_;
  double seconds_ = 0;
  double step_seconds_ = 0;
  double longest_ = 0;
  bool is_unusual_ = false;
  bool was_suspicious_ = false;
  int count_ = 0;
  double past_seconds_ = 0;
  double last_seconds_ = 0;
};

}  // namespace sanity::inline core
