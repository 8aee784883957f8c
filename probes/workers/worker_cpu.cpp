#include <array>

#include "probes/checks/compute/gemm.hpp"
#include "probes/devices/cpu/processor.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

void needs_a_gpu(Probe& probe) {
  probe.not_applicable("it tests a GPU, and the device here is the CPU");
}

constexpr auto table = std::to_array<CheckEntry<>>({
    {"gemm", check_gemm_on_cpu},
    {"launch", needs_a_gpu},
    {"memory", needs_a_gpu},
    {"pcie", needs_a_gpu},
    {"sdc", needs_a_gpu},
    {"nvlink", needs_a_gpu},
    {"minigpt", needs_a_gpu},
});

void work(const WorkOrder& order) {
  const Device processor = describe_processor();
  send(DevicesFound{{processor}});
  for (const std::string& check : order.checks) {
    measure(order, check, processor, [&](Probe& probe) { find_entry(table, check)(probe); });
  }
}

}  // namespace
}  // namespace sanity::probes

int main() {
  sanity::probes::serve(sanity::DeviceKind::cpu, sanity::probes::work);
}
