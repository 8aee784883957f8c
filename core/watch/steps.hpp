// Finds a rank's steps in its operations, and times them. NCCL knows nothing of steps, but training repeats itself: a
// step runs from one occurrence to the next of the rarest operation that recurs at even intervals.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/watch/node_report.hpp"

namespace sanity::inline core {

// A copy of an entry of a rank's ring.
struct RankOperation {
  std::uint64_t number = 0;
  std::uint32_t slot = 0;  // of its queue
  OperationMark mark;
  std::uint64_t enqueued_ns = 0;
  std::uint64_t started_ns = 0;
  std::uint64_t finished_ns = 0;
};

class StepFinder {
 public:
  // Each operation comes to both of these, in the order of their numbers.
  void see_enqueued(const RankOperation& operation);
  void see_finished(const RankOperation& operation);

  // Those that have ended since the last call. Of many, every node picks the same few.
  std::vector<StepTimes> take_steps();
  // Medians over the latest steps; 0 while there are none.
  double step_seconds() const { return step_seconds_; }
  double waiting_share() const;

 private:
  // Of the operations that are alike in their queue and their signature.
  struct Recurrence {
    std::uint64_t last = 0;                    // its number
    std::array<std::uint64_t, 3> intervals{};  // in operations, the latest first
    std::uint64_t enqueued_ns = 0;
  };
  // Ranks of one role choose alike, since nothing in it is particular to a rank.
  struct Choice {
    bool large = false;  // a loss that is logged now and then must not set the pace
    std::uint64_t interval = 0;
    std::uint64_t role = 0;
    std::uint64_t key = 0;

    bool beats(const Choice& other) const;
  };
  struct StepEnd {
    std::uint64_t number = 0;
    std::uint64_t role = 0;
    std::uint64_t index = 0;
  };

  bool is_overdue(std::uint64_t number) const;
  void end_step(const RankOperation& operation, std::uint64_t since_ns);

  std::unordered_map<std::uint64_t, Recurrence> recurrences_;
  Choice marker_;
  std::uint64_t marker_seen_ = 0;
  std::deque<StepEnd> ends_;  // enqueued, and not yet finished
  std::vector<double> lengths_;
  std::vector<double> shares_;
  double step_seconds_ = 0;

  StepTimes times_;        // of the step that is being timed
  bool is_whole_ = false;  // none of its operations was missed
  std::uint64_t finished_number_ = 0;
  std::uint64_t busy_until_ns_ = 0;
  std::vector<StepTimes> steps_;
};

}  // namespace sanity::inline core
