#include <algorithm>
#include <array>

#include "core/catalogue/catalogue.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/devices/cpu/processor.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

// Any other check needs a GPU.
constexpr auto table = std::to_array<CheckEntry<>>({{"gemm", check_gemm_on_cpu}});

void run_check(Probe& probe) {
  const auto* entry = std::ranges::find(table, probe.result.check, &CheckEntry<>::name);
  if (entry != table.end()) {
    entry->run(probe);
  } else {
    find_check(probe.result.check);  // Throws for a name that is no check's.
    probe.not_applicable("it tests a GPU, and the device here is the CPU");
  }
}

void work(const WorkOrder& order) {
  const Device processor = describe_processor();
  send(DevicesFound{{processor}});
  for (const std::string& check : order.checks) {
    measure(order, check, processor, run_check);
  }
}

}  // namespace
}  // namespace sanity::probes

int main() {
  sanity::probes::serve(sanity::DeviceKind::cpu, sanity::probes::work);
}
