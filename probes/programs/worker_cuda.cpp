#include <array>
#include <cstdlib>
#include <thread>

#include "probes/compute/gemm.hpp"
#include "probes/cuda/selection.hpp"
#include "probes/worker/supervisor.hpp"

namespace sanity {
namespace {

constexpr auto table = std::to_array<CheckEntry<Gpu>>({
    {"gemm", check_gemm_on_gpu},
});

void run_checks(const WorkOrder& order, Gpu& gpu) {
  for (const std::string& check : order.checks) {
    measure(order, check, gpu.device(), [&](Probe& probe) {
      const auto run = find_entry(table, check);
      gpu.host(probe, [&] { run(probe, gpu); });
    });
  }
}

void work(const WorkOrder& order) {
  // Each GPU has one stream, and a context with one hardware queue instead of eight takes half as long to create.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  // Static, so that the worker exits without tearing them down.
  static std::vector<Gpu> gpus = select_gpus(order.selection);
  DevicesFound found;
  for (const Gpu& gpu : gpus) found.devices.push_back(gpu.device());
  send(found);

  std::vector<std::jthread> threads;
  threads.reserve(gpus.size());
  for (Gpu& gpu : gpus) threads.emplace_back(run_checks, std::cref(order), std::ref(gpu));
}

}  // namespace
}  // namespace sanity

int main() {
  sanity::serve(sanity::DeviceKind::cuda, sanity::work);
}
