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
    std::uint64_t last = 0;      // its place: a large one's among the large, which logging does not shift
    std::uint64_t interval = 0;  // between its last two places
    std::uint64_t even = 0;      // how many intervals in a row were about the same
    std::uint64_t pass = 0;      // `even`, when it last broke off within a step's time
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
    bool is_sure = false;  // to be a step, and not one of the layers in a step
  };
  // All-gathers that follow each other in one queue, as those that fetch a sharded model's layers ahead of their use.
  struct Prefetch {
    std::uint32_t slot = 0;
    int count = 0;
    std::uint64_t from_ns = 0;
    float seconds = 0;  // the least that a few layers took in this step; 0 if there were none
  };

  bool is_overdue() const;
  bool is_surely_a_step(const Recurrence& seen, NcclCall call) const;
  void make_room();
  void time_prefetch(const RankOperation& operation);
  void keep_step(const StepEnd& end);

  std::unordered_map<std::uint64_t, Recurrence> recurrences_;
  std::array<std::uint64_t, 2> places_{};  // of the latest operation among all, and among the large
  Choice marker_;
  std::uint64_t marker_seen_ = 0;  // its place
  std::deque<StepEnd> ends_;       // enqueued, and not yet finished
  std::vector<double> lengths_;
  std::vector<double> shares_;
  double step_seconds_ = 0;

  StepTimes times_;        // of the step that is being timed
  bool is_whole_ = false;  // none of its operations was missed
  Prefetch prefetch_;
  std::uint64_t finished_number_ = 0;
  std::uint64_t busy_until_ns_ = 0;
  std::vector<StepTimes> steps_;
};

}  // namespace sanity::inline core
