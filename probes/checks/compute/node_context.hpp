// What the threads of a node's GPUs have in common.
#pragma once

#include <mutex>

#include "probes/checks/compute/barrier.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

class Gpu;

struct GpuUnderTest {
  Probe* probe;
  Gpu* gpu;
};

class NodeContext {
 public:
  NodeContext(const WorkOrder& order, std::size_t gpus)
      : sysroot(order.sysroot), barrier(gpus, std::chrono::seconds(std::max(order.hang_seconds, 1))) {}

  // GPUs share PCIe switches and the driver's locks, so they time those in turn. A GPU that hangs in its turn
  // holds up the others for two seconds, after which they go on without one.
  std::unique_lock<std::timed_mutex> take_turn(const Probe& probe) {
    std::unique_lock turn(turn_, std::try_to_lock);
    for (int tries = 0; tries < 10 && !turn; ++tries) {
      probe.on_host("the wait for its turn");
      if (turn.try_lock_for(std::chrono::milliseconds(200))) break;
    }
    return turn;
  }

  std::string sysroot;
  Barrier<GpuUnderTest> barrier;

 private:
  std::timed_mutex turn_;
};

}  // namespace sanity::probes
