// MPI's world, which reports its all-reduces to NCCL_PROFILER_PLUGIN in the way that NCCL 2.28 does.
#pragma once

#include <cstddef>
#include <cstdint>

#include "watch/nccl_interface.hpp"

namespace sanity::watch {

class ProfiledCommunicator {
 public:
  // All ranks make it together, after MPI_Init. As in NCCL, a plugin that does not load is passed over in silence.
  ProfiledCommunicator();
  ~ProfiledCommunicator();
  ProfiledCommunicator(const ProfiledCommunicator&) = delete;
  ProfiledCommunicator& operator=(const ProfiledCommunicator&) = delete;

  int rank() const { return rank_; }

  // Only the plugin is told the count; the real message is one number.
  void* enqueue_all_reduce(std::size_t count);
  // What the GPU would do: returns when all ranks have joined in.
  void run_all_reduce(void* operation);

 private:
  void* start(EventV5 event);

  int rank_ = 0;
  const ProfilerV5* profiler_ = nullptr;
  void* context_ = nullptr;
  int mask_ = 0;
  std::uint64_t sequence_ = 0;
};

}  // namespace sanity::watch
