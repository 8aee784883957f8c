// Plans the rotation's products on a GPU.
#pragma once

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

struct PlannedRotation {
  RotatedProduct rotated;
  Product product;
};

// The product that is due, or with `all` one of each type. One for which the library has no kernel is passed over.
// It takes the host tens of milliseconds for each, and queues nothing.
std::vector<PlannedRotation> plan_rotated_products(const WorkOrder& order, const Gpu& gpu, Seed seed, bool all,
                                                   const ProductMemory& memory);

ExactTest test_of(const PlannedRotation& planned, const ExactProducts& exact, const Probe& probe,
                  const DrillEffect& effect);

}  // namespace sanity::probes
