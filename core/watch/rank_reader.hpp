// Turns the memory of one rank into its reports. The job can write anything there at any moment, so every index is
// checked, every loop is bounded, and whether the rank moves is judged by our own clock.
#pragma once

#include <map>

#include "core/watch/steps.hpp"

namespace sanity::inline core {

class RankReader {
 public:
  RankReader(const RankMemory& memory, int pid, double now)
      : memory_(memory), summary_{.pid = pid}, moved_at_(now), counted_(memory.operations_used), counted_at_(now) {}

  // Once in each rank_poll_seconds. Returns whether the next report should not wait for its turn.
  bool poll(ProcessState state, double now);
  RankReport report(double now);
  // The next report gets all that the ring still has of that queue.
  void recall(const QueueName& queue) { recalled_ = queue; }

 private:
  // An entry of the ring, with what NCCL's network thread has told of it.
  struct Entry {
    RankOperation operation;
    std::uint64_t sent_ns = 0;
    std::uint64_t transferred_ns = 0;
    bool is_in_transfer = false;
    bool has_sends = false;
  };
  struct LastStart {
    std::uint64_t enqueued_ns = 0;
    std::uint64_t started_ns = 0;
  };

  std::optional<QueueState> queue_at(std::uint32_t slot) const;
  std::optional<Entry> entry_at(std::uint64_t number) const;
  std::optional<RankOperation> operation_at(std::uint64_t number) const;
  std::uint64_t oldest_number() const;
  bool is_over(const Entry& entry) const;
  void take_times(Entry entry);
  void correct_by_transfers(std::vector<QueueState>& queues) const;
  void read_operations();
  void read_queues(RankReport& report);
  void add_marks(RankReport& report);
  void add_details(RankReport& report) const;
  int rank_in_job(const std::vector<QueueState>& queues) const;

  const RankMemory& memory_;
  RankSummary summary_;
  bool has_changed_ = true;  // since the last report
  std::uint64_t events_ = 0;
  double moved_at_;
  double gone_at_ = 0;
  std::size_t queue_count_ = 0;
  std::uint64_t counted_;  // operations, for their rate
  double counted_at_;

  std::uint64_t next_enqueued_ = 1;
  std::uint64_t next_finished_ = 1;
  StepFinder steps_;
  // Once a CUDA graph shares a communicator with plain calls, NCCL (up to 2.30 at least) loses count of its kernels,
  // and reports each one's start and end at once, with the times of an earlier one.
  std::map<std::uint32_t, LastStart> last_starts_;  // by queue
  double stale_starts_ = 0;
  bool has_stale_kernel_events_ = false;
  // Of each queue since the last report, the one whose index ends in the most zeros. Nodes report at different
  // moments, and yet often pick the same.
  std::map<std::uint32_t, OperationMark> roundest_;
  std::optional<QueueName> recalled_;
};

}  // namespace sanity::inline core
