#include <chrono>
#include <utility>

#include "probes/checks/compute/word_buffer.hpp"
#include "probes/checks/endurance/burn.hpp"
#include "probes/checks/endurance/sensors.hpp"

namespace sanity::probes {
namespace {

// Some is left for cuBLASLt's kernels, which load on first use, and most where another process may want it.
std::size_t bytes_to_burn(const Probe& probe) {
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), "allocation");
  return free / 10 * (probe.result.shared ? 1 : 9);
}

class GpuLoad : public BurnLoad {
 public:
  GpuLoad(Probe& probe, Gpu& gpu)
      : multiplier_(make_gpu_multiplier(probe, gpu)), memory_(gpu, bytes_to_burn(probe)), gpu_(gpu) {}

  Multiplier& multiplier() override { return *multiplier_; }
  std::size_t memory_bytes() const override { return memory_.bytes(); }
  CurvePoint sense() override { return sensors_.read(); }

  double seconds() const override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  std::optional<std::string> replace_pattern(kernels::patterns::WordPattern pattern,
                                             const DrillEffect& effect) override {
    const auto held = std::exchange(held_, pattern);
    memory_.corrupt(effect);
    if (held) memory_.check(*held);
    memory_.write(pattern);
    gpu_.finish("a pattern");
    return held ? memory_.error() : std::nullopt;
  }

 private:
  std::unique_ptr<Multiplier> multiplier_;
  WordBuffer memory_;
  const Gpu& gpu_;
  GpuSensors sensors_{gpu_.device().bus_id};
  std::optional<kernels::patterns::WordPattern> held_;
};

}  // namespace

void check_burn_on_gpus(Probe& probe, Group& team, std::vector<Gpu>& gpus) {
  std::vector<Device> devices;
  devices.reserve(gpus.size());
  for (const Gpu& gpu : gpus) devices.push_back(gpu.device());
  check_burn(probe, team, devices, [&gpus](Probe& own, int position, Heartbeat& heartbeat) {
    Gpu& gpu = gpus[position];
    gpu.host(own, [&] {
      GpuLoad load(own, gpu);
      burn_device(own, load, position, heartbeat);
    });
  });
}

}  // namespace sanity::probes
