// A rank that needs nothing but the C library, for the test in a container. After two all-reduces, rank 1 stays on its
// host, and the others wait for it in a third.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "watch/nccl_interface.hpp"

int main() {
  using namespace sanity::watch;
  const char* task = std::getenv("SLURM_PROCID");
  void* library = dlopen(std::getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
  const auto* profiler = static_cast<const ProfilerV5*>(dlsym(library, "ncclProfiler_v5"));
  if (task == nullptr || profiler == nullptr) return 1;
  const int rank = *task - '0';
  void* context = nullptr;
  int mask = 0;
  profiler->init(&context, 0xabc, &mask, nullptr, 2, 2, rank, nullptr);
  for (std::uint64_t index = 1; index <= (rank == 1 ? 2U : 3U); ++index) {
    void* operation = nullptr;
    void* channel = nullptr;
    const EventV5 enqueued{.type = collective_event, .rank = rank, .collective = {.call = "AllReduce", .count = 1024}};
    profiler->start_event(context, &operation, &enqueued);
    const EventV5 started{.type = channel_event, .parent = operation, .channel = {0, index * 1000}};
    profiler->start_event(context, &channel, &started);
    const ChannelStop stop{index * 1000 + 500};
    if (index < 3) profiler->record_state(channel, channel_stopped_state, &stop);
  }
  std::printf("rank %d has process id %d\n", rank, getpid());
  std::fflush(stdout);
  pause();
}
