#include <array>

#include "probes/compute/gemm.hpp"
#include "probes/cpu/processor.hpp"
#include "probes/worker/supervisor.hpp"

namespace sanity {
namespace {

constexpr auto table = std::to_array<CheckEntry<>>({
    {"gemm", check_gemm_on_cpu},
});

void work(const WorkOrder& order) {
  const Device processor = describe_processor();
  send(DevicesFound{{processor}});
  for (const std::string& check : order.checks) {
    measure(order, check, processor, [&](Probe& probe) { find_entry(table, check)(probe); });
  }
}

}  // namespace
}  // namespace sanity

int main() {
  sanity::serve(sanity::DeviceKind::cpu, sanity::work);
}
