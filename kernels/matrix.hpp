// Square, row-major matrices.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernels/number_formats.hpp"
#include "kernels/patterns.hpp"

namespace sanity::kernels {

// `type` is bf16 or fp16. `first` is where the matrix begins in the factor's endless row of inputs.
cudaError_t fill_matrix(void* matrix, int size, NumberType type, patterns::Inputs inputs, patterns::Factor factor,
                        cudaStream_t stream, std::uint64_t first = 0);

// Each row of `product` times the checksum weights.
cudaError_t checksum_product(const float* product, int size, std::uint64_t* sums, cudaStream_t stream);

// What checksum_product must give for A·B of the integer inputs: A·(B·w).
// It reads no matrix and uses no floating point. `scratch` holds `size` words.
cudaError_t predict_checksums(int size, std::uint64_t* scratch, std::uint64_t* sums, cudaStream_t stream);

}  // namespace sanity::kernels
