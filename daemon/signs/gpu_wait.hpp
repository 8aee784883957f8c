// Tells from a thread's call stacks whether it is the program waiting for its GPU.
#pragma once

#include "daemon/signs/unwinder.hpp"

namespace sanity::daemon {

bool has_cuda_driver(const MemoryMap& map);

// True if every sample has the thread in CUDA's driver, through the same calls of the program's own.
bool waits_for_gpu(const SampledThread& sampled, Unwinder& unwinder);

}  // namespace sanity::daemon
