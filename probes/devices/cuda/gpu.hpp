// One GPU under test, with the one context and stream that serve all of its checks.
#pragma once

#include <functional>
#include <vector>

#include "probes/devices/cuda/copies.hpp"
#include "probes/devices/cuda/resources.hpp"
#include "probes/workers/drill_effect.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

class Gpu {
 public:
  Gpu(int ordinal, int position, Device device, const cudaDeviceProp& properties, bool copy = false);

  const Device& device() const { return device_; }
  const cudaDeviceProp& properties() const { return properties_; }
  int capability() const { return 10 * properties_.major + properties_.minor; }
  // The 16-bit type that training uses on it.
  kernels::NumberType half_type() const {
    return properties_.major >= 8 ? kernels::NumberType::bf16 : kernels::NumberType::fp16;
  }
  int position() const { return position_; }  // among the GPUs under test
  int ordinal() const { return ordinal_; }    // CUDA's
  bool is_copy() const { return copy_; }      // see copies.hpp

  // For queueing work, so the GPU must be current.
  cudaStream_t stream() const {
    Home(position_).require_current("the stream");
    return stream_.get();
  }

  // Has another thread create the context meanwhile. Whatever goes wrong there, `open` meets again and reports.
  void begin_opening() const;
  // Makes this the calling thread's device, creating the context the first time.
  void open(const Probe& probe);
  void make_current() const;

  // Both wait for the stream. `doing` follows the word "in".
  void finish(std::string_view doing) const { require(cudaStreamSynchronize(stream_.get()), doing); }
  template <typename Element>
  std::vector<Element> fetch(const Element* source, std::size_t count, std::string_view doing) const {
    std::vector<Element> copy(count);
    require(cudaMemcpyAsync(copy.data(), source, count * sizeof(Element), cudaMemcpyDeviceToHost, stream()), doing);
    finish(doing);
    return copy;
  }

  // Opens the GPU and runs a check, noting what besides the GPU's health bears on its figures.
  void host(Probe& probe, const std::function<void()>& check);

  // For a check that waits for the node's other GPUs. It returns with this one current.
  void await_others(const Probe& probe, const std::function<void()>& wait);
  // Null for a real GPU, which never waits for a turn.
  std::unique_ptr<CopyTurn> take_turn(const Probe& probe) const;

  // Whether another process has the GPU open, or had when we found it.
  bool has_other_processes() const;

  // These queue their part of a drill on the stream.
  void stall(const DrillEffect& effect) const;
  void corrupt(const DrillEffect& effect, void* result, std::size_t elements, unsigned element_bits) const;
  // The fault as the next launch meets it. Chance has no seed, as in the hardware.
  kernels::PlantedFault armed(kernels::PlantedFault fault) const;

 private:
  int ordinal_;
  int position_;
  Device device_;
  cudaDeviceProp properties_;
  bool copy_;
  bool found_in_use_;
  Stream stream_;
  std::unique_ptr<CopyTurn> turn_;
  bool among_nodes_ = false;
};

}  // namespace sanity::probes
