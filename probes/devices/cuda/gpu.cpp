#include "probes/devices/cuda/gpu.hpp"

#include <random>
#include <thread>

#include "kernels/faults.hpp"
#include "kernels/product_faults.hpp"
#include "probes/devices/nvml/conditions.hpp"
#include "probes/devices/nvml/inventory.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {

// Under MPS we never appear among a GPU's processes, so they are counted before we could as well.
Gpu::Gpu(int ordinal, int position, Device device, const cudaDeviceProp& properties, bool copy)
    : ordinal_(ordinal),
      position_(position),
      device_(std::move(device)),
      properties_(properties),
      copy_(copy),
      found_in_use_(nvml::count_processes(device_.bus_id) > 0) {}

void Gpu::begin_opening() const {
  std::thread([ordinal = ordinal_] { cudaSetDevice(ordinal); }).detach();
}

void Gpu::open(const Probe& probe) {
  if (stream_) {
    make_current();
    return;
  }
  probe.on_device("context creation");
  among_nodes_ = probe.order().nodes_per_device > 1;
  require(cudaSetDevice(ordinal_), "context creation");
  current_gpu = position_;
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "context creation");
  stream_.reset(stream);
  if (probe.order().drills.empty()) return;
  require(kernels::load_faults(), "a drill");
  require(kernels::load_product_faults(), "a drill");
}

void Gpu::make_current() const {
  require(cudaSetDevice(ordinal_), "the choice of the device");
  current_gpu = position_;
}

std::unique_ptr<CopyTurn> Gpu::take_turn(const Probe& probe) const {
  return copy_ ? std::make_unique<CopyTurn>(probe) : nullptr;
}

void Gpu::await_others(const Probe& probe, const std::function<void()>& wait) {
  turn_.reset();
  wait();
  turn_ = take_turn(probe);
  make_current();
}

bool Gpu::has_other_processes() const {
  // The workers of nodes that share the GPU cannot be told from anybody else's processes.
  return !among_nodes_ && (found_in_use_ || nvml::count_processes(device_.bus_id) > 1);
}

void Gpu::host(Probe& probe, const std::function<void()>& check) {
  const auto end_turn = [](Gpu* gpu) { gpu->turn_.reset(); };
  const std::unique_ptr<Gpu, decltype(end_turn)> in_turn(this, end_turn);
  try {
    turn_ = take_turn(probe);
    open(probe);
    probe.result.shared = has_other_processes();
    check();
    // What a check has left in the queue must fail under its name, and not under the next one's.
    if (probe.result.outcome != Outcome::device_error) finish("its last work");
  } catch (const ProbeFailure& failure) {
    // CUDA has no error of its own for a GPU that fell off the bus; NVML has.
    if (failure.outcome == Outcome::checker_error && nvml::is_lost(device_.bus_id)) {
      throw ProbeFailure(Outcome::device_error, std::string("the GPU is lost: ") + failure.what());
    }
    throw;
  }
  probe.result.shared = probe.result.shared || has_other_processes();
  for (const std::string& limit : nvml::read_limits(device_.bus_id)) probe.note_limit(limit);
  // A lock may show only while there is work for the clock to follow.
  if (probe.result.check != "gemm") return;
  if (const auto lock = nvml::read_clock_lock(device_.bus_id)) probe.result.readings.push_back(*lock);
}

void Gpu::stall(const DrillEffect& effect) const {
  if (effect.stall_seconds > 0) require(kernels::spin(effect.stall_seconds, stream()), "a drill");
}

void Gpu::corrupt(const DrillEffect& effect, void* result, std::size_t elements, unsigned element_bits) const {
  if (!effect.flip) return;
  const std::uint64_t bit = effect.flip->element % elements * element_bits + effect.flip->bit % element_bits;
  require(kernels::flip_bit(result, bit, stream()), "a drill");
}

kernels::PlantedFault Gpu::armed(kernels::PlantedFault fault) const {
  fault.sms = properties_.multiProcessorCount;
  if (fault.active) fault.chance = std::random_device()();
  return fault;
}

}  // namespace sanity::probes
