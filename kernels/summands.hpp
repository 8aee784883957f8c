// Writes a collective's inputs, and compares its outputs, on the GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/payload.hpp"

namespace sanity::kernels {

// The type is the one that CUDA's 64-bit atomics take.
struct Mismatches {
  unsigned long long count = 0;
  unsigned long long first = ~0ULL;
  unsigned long long compared = 0;  // so that a comparison that never ran cannot pass
};

cudaError_t fill_payload(float* inputs, const patterns::Payload& payload, cudaStream_t stream);

// Compares every element of a result with what it must be. `found` is device memory, and need not be initialised.
cudaError_t compare_payload(const float* result, const patterns::Payload& payload, Mismatches* found,
                            cudaStream_t stream);

}  // namespace sanity::kernels
