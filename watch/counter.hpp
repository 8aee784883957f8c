// Counts a process's operations in its memory. Any thread may call it at any time with any handle. It never waits,
// allocates or enters the kernel.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <tuple>

#include "core/protocol/rank_memory.hpp"
#include "watch/handle.hpp"
#include "watch/queue_table.hpp"

namespace sanity::watch {

constexpr std::uint32_t ring_size = std::tuple_size_v<decltype(RankMemory::operations)>;

struct Enqueued {
  QueueKind kind = QueueKind::collectives;
  int peer = -1;
  Signature signature = 0;
  std::uint32_t channels = 0;  // 0 if not known: it has then finished when those that started have stopped
  std::uint64_t time_ns = 0;
};

class Counter {
 public:
  Counter(RankMemory& memory, std::uint32_t process)
      : memory_(memory), pid_(process), process_(process & process_mask), queues_(memory) {}

  // A communicator's operations count once it has been described. Later descriptions change nothing.
  void* open_communicator();
  void describe_communicator(const void* communicator, const Member& member);
  void close_communicator(const void* communicator);

  // These two return a handle, or null for what is not counted.
  void* enqueue(const void* communicator, const Enqueued& operation);
  void* start_channel(const void* operation, std::uint32_t channel, std::uint64_t time_ns);
  void stop_channel(const void* channel, std::uint64_t time_ns);

  // These two return a handle, or null. Of a transfer's steps, only the first that it sends is of use.
  void* name_transfer(const void* operation, int pid, bool is_send) const;
  void* name_step(const void* transfer, int step) const;
  void begin_transfer(const void* transfer);
  void note_data_ready(const void* send_or_step, std::uint64_t (*now_ns)());
  void end_transfer(const void* transfer, std::uint64_t (*now_ns)());

  // Some kinds of operation have no other event, and a job that uses only those must not seem to stand still.
  void note_call() { ++memory_.events; }

 private:
  // What is known of an entry of the ring, beyond what the reader needs.
  struct Progress {
    // Whose entry it is, and how many threads are writing to it. It passes to a new operation only when none is.
    std::atomic<std::uint64_t> owner;
    // A bit for each channel, so that an event that comes twice counts once.
    std::atomic<std::uint64_t> started;
    std::atomic<std::uint64_t> stopped;
    std::atomic<std::uint64_t> last_stop_ns;
  };

  bool is_ours(const Handle& handle, HandleKind kind) const {
    return handle.kind == kind && handle.process == process_;
  }

  bool is_transfer(const Handle& handle) const {
    return is_ours(handle, HandleKind::send) || is_ours(handle, HandleKind::recv);
  }
  std::uint32_t member_of(const void* communicator) const;
  std::uint64_t index_of(const Handle& handle) const;
  bool take_entry(const Handle& handle);
  bool enter_entry(const Handle& handle);
  void leave_entry(const Handle& handle);
  void* append(std::uint32_t queue, const Enqueued& operation);
  bool note_stop(const Handle& handle, std::uint64_t time_ns);

  RankMemory& memory_;
  std::uint32_t pid_;
  std::uint32_t process_;
  std::atomic<std::uint64_t> members_{0};
  QueueTable queues_;
  // Ahead of a queue's `enqueued` while an entry is being written.
  std::array<std::atomic<std::uint64_t>, most_queues> indices_{};
  std::array<Progress, ring_size> progress_{};
};

}  // namespace sanity::watch
