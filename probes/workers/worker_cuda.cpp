#include <cstdlib>
#include <thread>

#include "probes/checks/compute/earlier_failures.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/devices/cuda/cublas.hpp"
#include "probes/devices/cuda/placement.hpp"
#include "probes/devices/cuda/selection.hpp"
#include "probes/workers/failure.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

// All but gemm take all of the GPU's memory, SMs or links, which would harm a neighbour and prove nothing.
void run_on(Gpu& gpu, Probe& probe, NodeContext& node_context) {
  if (probe.result.check == "gemm") {
    check_gemm_on_gpu(probe, gpu, node_context);
  } else if (gpu.device().model.find(" MIG ") != std::string::npos) {
    probe.not_applicable("a MIG instance is only a part of a GPU");
  } else if (probe.result.shared) {
    probe.not_applicable("another process is using the GPU");
  } else {
    find_entry(gpu_checks, probe.result.check)(probe, gpu, node_context);
  }
}

void run_check(Probe& probe, Gpu& gpu, NodeContext& node_context, EarlierFailures& earlier) {
  if (const auto reason = earlier.reason_to_skip(probe.result.check)) {
    probe.not_applicable(*reason);
    return;
  }
  try {
    gpu.host(probe, [&] { run_on(gpu, probe, node_context); });
  } catch (const ProbeFailure& failure) {
    probe.end(failure.outcome, failure.what());
  }
  earlier.note(probe.result);
}

void run_checks(const WorkOrder& order, Gpu& gpu, NodeContext& node_context) {
  move_near(order.sysroot, gpu.device().bus_id);
  EarlierFailures earlier;
  for (const std::string& check : order.checks) {
    measure(order, check, gpu.device(), [&](Probe& probe) { run_check(probe, gpu, node_context, earlier); });
    node_context.leave(check, gpu.position());
  }
}

void work(const WorkOrder& order) {
  // Each GPU has one stream, and a context with one hardware queue instead of eight takes half as long to create.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  // hwloc's plugins would load OpenCL and X11, for a discovery that we never ask for.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  // Static, so that the worker exits without tearing them down.
  static std::vector<Gpu> gpus = select_gpus(order.selection, order.gpus_per_device);
  DevicesFound found;
  for (const Gpu& gpu : gpus) found.devices.push_back(gpu.device());
  send(found);

  NodeContext node_context(order, gpus.size());
  std::vector<std::jthread> threads;
  threads.reserve(gpus.size());
  for (Gpu& gpu : gpus) threads.emplace_back(run_checks, std::cref(order), std::ref(gpu), std::ref(node_context));
}

}  // namespace
}  // namespace sanity::probes

int main() {
  // While the worker would only wait for its order.
  sanity::probes::preload_cublas();
  sanity::probes::serve(sanity::DeviceKind::cuda, sanity::probes::work);
}
