// Plans the rotation's products on a GPU, one after another.
#pragma once

#include <future>

#include "probes/checks/compute/exact_products.hpp"
#include "probes/checks/compute/rotation.hpp"

namespace sanity::probes {

// Each matrix has room for most_rotated_elements of any type.
struct ProductMemory {
  void* left;
  void* right;
  void* result;
  void* workspace;
};

class RotatedProducts {
 public:
  RotatedProducts(Probe& probe, const Gpu& gpu, const ProductMemory& memory);

  // The choice of a kernel takes the host tens of milliseconds, which pass unnoticed while the GPU has other work.
  void plan_ahead();
  // As Multiplier::next_rotated_test.
  std::optional<ExactTest> next(const ExactProducts& exact, const DrillEffect& effect);

 private:
  const Probe& probe_;
  const Gpu& gpu_;
  ProductMemory memory_;
  std::vector<RotatedProduct> due_;
  std::size_t taken_ = 0;
  std::future<Matmul> planned_;
};

}  // namespace sanity::probes
