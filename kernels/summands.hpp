#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/patterns.hpp"

namespace sanity::kernels {

// The type is the one that CUDA's 64-bit atomics take.
struct Mismatches {
  unsigned long long count = 0;
  unsigned long long first = ~0ULL;
  unsigned long long compared = 0;  // so that a comparison that never ran cannot pass
};

cudaError_t fill_shares(float* values, std::size_t count, const patterns::Summands& summands, int rank,
                        cudaStream_t stream);

// Compares every element with the sum of all shares. `found` is device memory, and need not be initialised.
cudaError_t compare_sums(const float* values, std::size_t count, const patterns::Summands& summands, Mismatches* found,
                         cudaStream_t stream);

}  // namespace sanity::kernels
