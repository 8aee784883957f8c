// Writes and reads back one checkpoint after another, on threads of its own, beside other work.
#pragma once

#include <future>
#include <memory>

#include "probes/workers/probe.hpp"

namespace sanity::probes {

class CheckpointLoop {
 public:
  explicit CheckpointLoop(const WorkOrder& order);
  CheckpointLoop(const CheckpointLoop&) = delete;
  CheckpointLoop& operator=(const CheckpointLoop&) = delete;
  ~CheckpointLoop();

  // Makes the checkpoint under way the last. Returns a measurement of the check `storage` once that has ended or
  // stalled. It has a figure only if it is verified.
  std::optional<Measurement> finish();

 private:
  // A thread that is stuck in the file system cannot be joined, and so shares what it uses.
  struct Shared {
    std::atomic<bool> last = false;
    std::atomic<std::int64_t> blocks = 0;
  };

  static void write_checkpoints(Probe& probe, Shared& shared);

  std::chrono::seconds patience_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::future<Measurement> running_;
  std::int64_t blocks_seen_ = -1;
  std::chrono::steady_clock::time_point moved_;
};

}  // namespace sanity::probes
