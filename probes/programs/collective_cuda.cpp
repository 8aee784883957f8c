#include <array>

#include "probes/communication/allreduce.hpp"
#include "probes/cuda/communicators.hpp"
#include "probes/cuda/selection.hpp"
#include "probes/team/collectives.hpp"
#include "probes/worker/supervisor.hpp"

namespace sanity {
namespace {

constexpr auto table = std::to_array<CheckEntry<Group, Communicators>>({
    {"allreduce", check_allreduce_on_gpus},
});

void work(const WorkOrder& order) {
  // Static, so that the worker exits without tearing them down.
  static std::vector<Gpu> gpus;
  std::optional<Communicators> communicators;
  const auto find_device = [&] {
    gpus = select_gpus(order.selection);
    const Device& first = gpus.front().device();
    return gpus.size() == 1 ? first : Device{.kind = DeviceKind::cuda, .label = "gpus", .model = first.model};
  };
  run_collectives(order, find_device, [&](Probe& probe, Group& group) {
    const auto run = find_entry(table, probe.result.check);
    if (!communicators) communicators.emplace(group, gpus);
    run(probe, group, *communicators);
  });
}

}  // namespace
}  // namespace sanity

int main() {
  sanity::serve(sanity::DeviceKind::cuda, sanity::work);
}
