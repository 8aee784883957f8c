// The test mode `gpus_per_device`, in which one real GPU stands for several. Each copy has a stream, memory and a rank
// of its own. They take turns for timed work. The passive checks see the real GPU alone, and no byte crosses a link.
#pragma once

#include <chrono>
#include <mutex>

#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Sets the environment, so it must come before any other CUDA call and any thread.
void allow_copies();

std::string uuid_of_copy(const std::string& uuid, int copy);
std::string real_uuid(const std::string& uuid);

// Copies would slow each other, and one would heat the GPU for the next, so they take turns with a rest between.
class CopyTurn {
 public:
  explicit CopyTurn(const Probe& probe);
  ~CopyTurn();

 private:
  std::unique_lock<std::timed_mutex> lock_;
  std::chrono::steady_clock::time_point begun_;
};

}  // namespace sanity::probes
