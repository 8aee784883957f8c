// The passive check `gpu`. It is a program of its own since NVML can hang, and it creates no CUDA context.

#include "probes/checks/passive/gpu.hpp"
#include "probes/workers/serve.hpp"

int main() {
  using namespace sanity;
  using namespace sanity::probes;
  static constexpr auto checks = std::to_array<CheckEntry<const WorkOrder>>({{"gpu", check_gpu}});
  serve([](const WorkOrder& order) {
    for (const std::string& check : order.checks) {
      measure(order, check, {.kind = order.selection.kind},
              [&](Probe& probe) { find_entry(checks, check)(probe, order); });
    }
  });
}
