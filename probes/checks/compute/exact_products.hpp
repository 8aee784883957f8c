// Exact tests of the library's products on a GPU.
#pragma once

#include "probes/checks/compute/exact_test.hpp"
#include "probes/devices/cuda/product.hpp"

namespace sanity::probes {

// It holds the memory that the comparisons need, and must outlive its tests.
class ExactProducts {
 public:
  explicit ExactProducts(const Gpu& gpu);

  // Through the product's own plan and memory, all of which it overwrites.
  ExactTest test_of(const Probe& probe, const Product& product, std::string subject, const DrillEffect& effect) const;

 private:
  kernels::Mismatch run(const Probe& probe, const Product& product, const ExactRun& run,
                        const DrillEffect& effect) const;

  const Gpu& gpu_;
  DeviceMemory<std::int64_t> table_;
  DeviceMemory<kernels::Mismatch> mismatch_ = allocate_on_device<kernels::Mismatch>(1);
};

}  // namespace sanity::probes
