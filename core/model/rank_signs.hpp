// What root can find out about one rank of a running job, from outside: where its threads are, and how its GPU fares.
#pragma once

#include "base/json.hpp"

namespace sanity::inline core {

// Frames are innermost first, each one printable line.
struct Stack {
  Lines python;  // "load_batch (train.py:41)"
  Lines native;  // "cuStreamSynchronize (libcuda.so.1)"
  Lines kernel;  // only of a thread in state D, which cannot be attached to
  // One of the program's own threads stays inside a call to CUDA's driver, so the host is waiting for its GPU.
  bool waits_for_gpu = false;
  Lines missing;  // what could not be taken, and why
};

struct GpuSigns {
  std::string device;  // "gpu3"; empty if the rank's GPU is not known, and then so is all else
  int clock_mhz = 0;
  int temperature = 0;
  int power_limit_watts = 0;
  bool too_hot = false;  // the driver or the hardware is slowing it down for heat
  bool braked = false;   // by the power brake, or another slowdown of the hardware's
  int pcie_lanes = 0;
  int nvlinks_up = 0;
};

SANITY_DECLARE_JSON(Stack)
SANITY_DECLARE_JSON(GpuSigns)

}  // namespace sanity::inline core
