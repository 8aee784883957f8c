#include <array>

#include "probes/checks/passive/fabric.hpp"
#include "probes/checks/passive/host.hpp"
#include "probes/checks/passive/kernel_log.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

constexpr auto table = std::to_array<CheckEntry<const WorkOrder>>({
    {"kernel-log", check_kernel_log},
    {"fabric", check_fabric},
    {"host", check_host},
});

void work(const WorkOrder& order) {
  for (const std::string& check : order.checks) {
    measure(order, check, {.kind = order.selection.kind},
            [&](Probe& probe) { find_entry(table, check)(probe, order); });
  }
}

}  // namespace
}  // namespace sanity::probes

int main() {
  sanity::probes::serve(sanity::probes::work);
}
