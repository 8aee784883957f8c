#include <limits>

#include <fmt/format.h>

#include "kernels/relay.hpp"
#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/round_drills.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {
namespace {

// The host's noise spoils some batches and seldom all, so the fastest one counts.
constexpr int batches = 16;
constexpr int batch_size = 50;

class Relay {
 public:
  Relay(const Gpu& gpu, int repeats) : gpu_(gpu), repeats_(repeats) {
    require(cudaMemsetAsync(baton_.get(), 0, sizeof(std::uint32_t), gpu.stream()), "a launch");
  }

  double seconds_per_launch(bool await_each) {
    const auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < batch_size; ++launch, ++legs_) {
      for (int repeat = 0; repeat < repeats_; ++repeat) {
        require(kernels::relay(baton_.get(), legs_, gpu_.stream()), "a launch");
        if (await_each) gpu_.finish("a launch");
      }
    }
    gpu_.finish("a launch");
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / batch_size;
  }

  std::uint32_t launched() const { return legs_; }
  std::uint32_t ran_in_order() const { return gpu_.fetch(baton_.get(), 1, "a launch").front(); }

 private:
  const Gpu& gpu_;
  int repeats_;
  DeviceMemory<std::uint32_t> baton_ = allocate_on_device<std::uint32_t>(1);
  std::uint32_t legs_ = 0;
};

}  // namespace

void check_launch(Probe& probe, Gpu& gpu, NodeContext& node_context) {
  const int repeats = take_repeats(probe, "slow-launch", gpu.position());
  const auto hang = probe.take_drill("hang-launch", gpu.position());
  probe.on_device("allocation");
  Relay relay(gpu, repeats);

  const auto turn = node_context.take_turn(probe);
  double awaited = std::numeric_limits<double>::infinity();
  double queued = awaited;
  for (int batch = 0; batch < batches; ++batch) {
    probe.on_device(fmt::format("launch batch {}", batch + 1));
    if (hang && batch == seeded_victim(hang->seed, batches)) gpu.stall({.stall_seconds = probe.stall_seconds()});
    awaited = std::min(awaited, relay.seconds_per_launch(true));
    queued = std::min(queued, relay.seconds_per_launch(false));
  }

  if (const std::uint32_t ran = relay.ran_in_order(); ran != relay.launched()) {
    probe.wrong(fmt::format("launch {} of {} was lost or ran out of order", ran + 1, relay.launched()));
    return;
  }
  probe.result.figures = {{"launches_per_ms", 1e-3 / awaited},
                          {"latency_us", awaited * 1e6},
                          {"queued_us", queued * 1e6},
                          {"launches", relay.launched()}};
  probe.verified();
}

}  // namespace sanity::probes
