#include <array>

#include "probes/communication/allreduce.hpp"
#include "probes/cpu/processor.hpp"
#include "probes/team/collectives.hpp"
#include "probes/worker/supervisor.hpp"

namespace sanity {
namespace {

constexpr auto table = std::to_array<CheckEntry<Group>>({
    {"allreduce", check_allreduce_on_cpu},
});

void work(const WorkOrder& order) {
  run_collectives(order, describe_processor,
                  [](Probe& probe, Group& group) { find_entry(table, probe.result.check)(probe, group); });
}

}  // namespace
}  // namespace sanity

int main() {
  sanity::serve(sanity::DeviceKind::cpu, sanity::work);
}
