// One call of a planned product, and what drills do to its result.
#pragma once

#include "kernels/stored_product.hpp"
#include "probes/devices/cuda/gpu.hpp"
#include "probes/devices/cuda/matmul.hpp"

namespace sanity::probes {

struct Product {
  Matmul plan;
  const void* left;
  const void* right;
  void* result;
  Blend blend;
};

// For kernels that write the factors too.
kernels::StoredProduct stored_as(const Product& product);

// Whether a fault lies in the product's kernel, whatever its data.
bool provokes(const Gpu& gpu, const Product& product, const kernels::FaultModel& model);

// Queues the flipped bit and the fault model of a drill.
void corrupt(const Gpu& gpu, const Product& product, const DrillEffect& effect);

// Queues the product, and then those.
void multiply(const Gpu& gpu, const Product& product, const DrillEffect& effect);

}  // namespace sanity::probes
