#pragma once

#include <functional>

#include "probes/cuda/resources.hpp"
#include "probes/worker/probe.hpp"
#include "probes/worker/sabotage.hpp"

namespace sanity {

// One GPU under test, with the one context and stream that serve all of its checks.
class Gpu {
 public:
  Gpu(int ordinal, int position, Device device, const cudaDeviceProp& properties);

  const Device& device() const { return device_; }
  const cudaDeviceProp& properties() const { return properties_; }
  int position() const { return position_; }  // among the GPUs under test
  cudaStream_t stream() const { return stream_.get(); }

  // Makes this the calling thread's device, creating the context the first time.
  void open(const Probe& probe);
  void make_current() const;

  // Opens the GPU and runs a check, noting what besides the GPU's health bears on its figures.
  void host(Probe& probe, const std::function<void()>& check);

  // These queue their part of a drill on the stream.
  void stall(const Sabotage& sabotage) const;
  void corrupt(const Sabotage& sabotage, void* result, std::size_t elements, unsigned element_bits) const;

 private:
  bool has_company() const;

  int ordinal_;
  int position_;
  Device device_;
  cudaDeviceProp properties_;
  Stream stream_;
  bool found_in_use_ = false;
};

}  // namespace sanity
