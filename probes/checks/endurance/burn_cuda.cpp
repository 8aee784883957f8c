#include <utility>

#include "probes/checks/compute/word_buffer.hpp"
#include "probes/checks/endurance/combined_load.hpp"
#include "probes/checks/endurance/sensors.hpp"
#include "probes/checks/endurance/swings.hpp"

namespace sanity::probes {
namespace {

// Some is left for cuBLASLt's kernels, which load on first use, and most where another process may want it.
std::size_t bytes_to_burn(const Probe& probe) {
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), "allocation");
  // Under the combined load, those that take turns on one GPU all keep their memory.
  const WorkOrder& order = probe.order();
  const bool kept_by_many = is_combined_load(order) && order.nodes_per_device * order.gpus_per_device > 1;
  return free / 10 * (probe.result.shared || kept_by_many ? 1 : 9);
}

class GpuLoad : public BurnLoad {
 public:
  GpuLoad(Probe& probe, Gpu& gpu)
      : multiplier_(make_gpu_multiplier(probe, gpu)), memory_(gpu, bytes_to_burn(probe)), gpu_(gpu) {}

  Multiplier& multiplier() override { return *multiplier_; }
  std::size_t memory_bytes() const override { return memory_.bytes(); }
  CurvePoint sense() override { return sensors_.read(); }

  double seconds() const override { return monotonic_seconds(); }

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

std::vector<Device> devices_to_burn(const std::vector<Gpu>& gpus) {
  std::vector<Device> devices;
  devices.reserve(gpus.size());
  for (const Gpu& gpu : gpus) devices.push_back(gpu.device());
  return devices;
}

// Freeing memory waits for the device, and can deadlock with an all-reduce. So the worker's exit frees these.
GpuLoad& keep_until_exit(std::unique_ptr<GpuLoad> load) {
  static std::mutex one_at_a_time;
  static std::vector<std::unique_ptr<GpuLoad>> kept;
  const std::scoped_lock lock(one_at_a_time);
  return *kept.emplace_back(std::move(load));
}

}  // namespace

void check_combined_load_on_gpus(Probe& probe, Group& team, Exchanger& exchanger, std::vector<Gpu>& gpus) {
  const auto burn = [&gpus](Probe& own, int position, Heartbeat& heartbeat) {
    Gpu& gpu = gpus[position];
    gpu.host(own, [&] { burn_device(own, keep_until_exit(std::make_unique<GpuLoad>(own, gpu)), position, heartbeat); });
  };
  check_combined_load(probe, team, exchanger, devices_to_burn(gpus), burn);
}

void check_burn_on_gpus(Probe& probe, Group& team, std::vector<Gpu>& gpus) {
  check_burn(probe, team, devices_to_burn(gpus), [&gpus](Probe& own, int position, Heartbeat& heartbeat) {
    Gpu& gpu = gpus[position];
    gpu.host(own, [&] {
      GpuLoad load(own, gpu);
      burn_device(own, load, position, heartbeat);
    });
  });
}

}  // namespace sanity::probes
