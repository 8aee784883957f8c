#include <cstdlib>

#include "core/catalogue/catalogue.hpp"
#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/overlap.hpp"
#include "probes/checks/endurance/combined_load.hpp"
#include "probes/checks/endurance/storage.hpp"
#include "probes/checks/models/joint.hpp"
#include "probes/devices/cuda/selection.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

bool has_streams_side_by_side(const std::string& check) {
  return check == "overlap" || check == "multi-allreduce";
}

std::vector<Gpu> with_other_streams(const std::vector<Gpu>& gpus) {
  std::vector<Gpu> same;
  same.reserve(gpus.size());
  for (const Gpu& gpu : gpus)
    same.emplace_back(gpu.ordinal(), gpu.position(), gpu.device(), gpu.properties(), gpu.is_copy());
  return same;
}

void work(const WorkOrder& order) {
  // A context with one hardware queue instead of eight takes half as long to create, and to release.
  if (std::ranges::none_of(order.checks, has_streams_side_by_side)) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
  // Products that shared a queue with an all-reduce would wait for the slowest peer, whatever the site has set.
  if (is_combined_load(order)) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  // Its service takes time to start, and listens on a port that the job's own NCCL wants.
  setenv("NCCL_RAS_ENABLE", "0", 0);
  const NcclTransport transport;
  // Static, so that the worker exits without tearing them down.
  static std::vector<Gpu> gpus;
  static std::vector<Gpu> beside_nccl;
  std::optional<Communicators> communicators;
  const auto find_device = [&] {
    gpus = select_gpus(order.selection, order.gpus_per_device);
    // Before there is a context, which they would take for another process's.
    if (is_combined_load(order)) beside_nccl = with_other_streams(gpus);
    // The team meets meanwhile. Storage uses no GPU.
    if (order.checks.front() != "storage") std::ranges::for_each(gpus, &Gpu::begin_opening);
    const Device& first = gpus.front().device();
    return gpus.size() == 1 ? first : Device{.kind = DeviceKind::cuda, .label = "gpus", .model = first.model};
  };
  run_collectives(order, find_device, [&](Probe& probe, Group& team) {
    if (probe.result.check == "burn" && !is_combined_load(order)) {
      check_burn_on_gpus(probe, team, gpus);
      return;
    }
    if (probe.result.check == "storage") {
      check_storage(probe, team);
      return;
    }
    if (!communicators) communicators.emplace(team, gpus);
    if (probe.result.check != one_rail_check && find_check(probe.result.check).kind == CheckKind::model) {
      check_model(probe, team, *communicators);
      return;
    }
    // A rail's worker always shares its GPU with the worker that started it.
    if (probe.result.check != one_rail_check) {
      prepare_together(team, [&] {
        communicators->open(probe);
        communicators->note_conditions(probe);
      });
    }
    NcclExchanger exchanger(probe, *communicators, transport);
    if (probe.result.check == "burn") {
      check_combined_load_on_gpus(probe, team, exchanger, beside_nccl);
      return;
    }
    if (probe.result.check == "overlap") {
      check_overlap(probe, team, *communicators, exchanger);
      return;
    }
    find_entry(communication_checks, probe.result.check)(probe, {order, team, exchanger});
  });
}

}  // namespace
}  // namespace sanity::probes

int main() {
  sanity::probes::serve(sanity::DeviceKind::cuda, sanity::probes::work);
}
