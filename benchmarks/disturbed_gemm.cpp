// What the threads of a node's other GPUs do to the figure of `gemm`. It runs the check alone and beside seven threads,
// in turn, and prints a line for each case. It exits 1 if a case that a node can have moves any run by 1%.
//
//   disturbed-gemm [RUNS]    10 of each by default

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <latch>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/checks/compute/node_context.hpp"
#include "probes/devices/cuda/driver_call.hpp"
#include "probes/devices/cuda/selection.hpp"

namespace sanity::probes {
namespace {

constexpr int other_threads = 7;

struct Case {
  const char* name;
  int threads;
  bool meets;         // having made its context and buffers, a thread joins the start, as that of a GPU does
  bool new_contexts;  // otherwise it makes one, and only allocates without pause
  bool on_a_node;
};

constexpr auto cases = std::to_array<Case>({
    {"alone", 0, false, false, true},
    {"they make contexts and allocate, and then join the start", other_threads, true, false, true},
    {"they allocate right through the window", other_threads, false, false, true},
    // A new context takes time slices on its GPU, which here is the one under test.
    {"they make contexts on this very GPU through the window", other_threads, false, true, false},
});

void succeed(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  fmt::print(stderr, "disturbed-gemm: CUDA error {} in another thread\n", static_cast<int>(result));
  std::_Exit(1);
}

CUcontext make_context() {
  CUcontext context = nullptr;
  succeed(call_driver<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2", &context, 0U, 0));
  return context;
}

void allocate_and_free() {
  CUdeviceptr memory = 0;
  void* pinned = nullptr;
  succeed(SANITY_CU(cuMemAlloc_v2, &memory, 128UL << 20U));
  succeed(SANITY_CU(cuMemAllocHost_v2, &pinned, 1UL << 20U));
  succeed(SANITY_CU(cuMemFreeHost, pinned));
  succeed(SANITY_CU(cuMemFree_v2, memory));
}

void disturb(const std::stop_token& stop, const Case& how, NodeContext& node_context, int position, std::latch& made) {
  CUcontext context = make_context();
  made.count_down();
  for (int round = 0; !stop.stop_requested(); ++round) {
    if (how.meets && round == position) node_context.leave("gemm", position);
    if (how.meets && round >= position) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    allocate_and_free();
    if (how.new_contexts) succeed(SANITY_CU(cuCtxDestroy_v2, std::exchange(context, make_context())));
  }
  succeed(SANITY_CU(cuCtxDestroy_v2, context));
}

double run_gemm(Gpu& gpu, const Case& how) {
  // For the power controller.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  const WorkOrder order{.hang_seconds = 30};
  NodeContext node_context(order, how.meets ? 1 + how.threads : 1);
  std::latch made(how.threads);
  std::vector<std::jthread> others;
  for (int position = 1; position <= how.threads; ++position)
    others.emplace_back(disturb, std::cref(how), std::ref(node_context), position, std::ref(made));
  if (!how.meets) made.wait();
  Probe probe(order, "gemm", gpu.device());
  gpu.host(probe, [&] { check_gemm_on_gpu(probe, gpu, node_context); });
  for (std::jthread& other : others) other.request_stop();
  return probe.result.figures.at("tflops");
}

int compare(long runs) {
  dup2(open("/dev/null", O_WRONLY), worker_event_fd);
  // As in the worker.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  std::vector<Gpu> gpus = select_gpus({.kind = DeviceKind::cuda});
  std::array<std::vector<double>, cases.size()> tflops;
  for (; runs > 0; --runs) {
    for (std::size_t index = 0; index < cases.size(); ++index)
      tflops.at(index).push_back(run_gemm(gpus.front(), cases.at(index)));
  }
  const double alone = median(tflops.front());
  bool steady = true;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const auto [least, most] = std::ranges::minmax(tflops.at(index));
    const double moved = 100 * std::max(alone - least, most - alone) / alone;
    fmt::print("{:.1f} TFLOP/s ({:.1f} to {:.1f}), at most {:.2f}% off: {}\n", median(tflops.at(index)), least, most,
               moved, cases.at(index).name);
    steady = steady && (moved < 1 || !cases.at(index).on_a_node);
  }
  return steady ? 0 : 1;
}

}  // namespace
}  // namespace sanity::probes

int main(int argc, char** argv) {
  try {
    return sanity::probes::compare(argc > 1 ? std::max(1L, std::strtol(argv[1], nullptr, 10)) : 10);
  } catch (const std::exception& error) {
    fmt::print(stderr, "disturbed-gemm: {}\n", error.what());
    return 1;
  }
}
