// Square, row-major matrices.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernels/patterns.hpp"

namespace sanity::kernels {

enum class Half : std::uint8_t { bf16, fp16 };
enum class Lines : std::uint8_t { rows, columns };

// `first` is where the matrix begins in the factor's endless row of inputs.
cudaError_t fill_matrix(void* matrix, int size, Half type, patterns::Inputs inputs, patterns::Factor factor,
                        cudaStream_t stream, std::uint64_t first = 0);

// Each line of `product` times the checksum weights.
cudaError_t checksum_product(const float* product, int size, Lines lines, std::uint64_t* sums, cudaStream_t stream);

// What checksum_product must give for A·B of the integer inputs: A·(B·w) for rows, (w·A)·B for columns.
// It reads no matrix and uses no floating point. `scratch` holds `size` words.
cudaError_t predict_checksums(int size, Lines lines, std::uint64_t* scratch, std::uint64_t* sums, cudaStream_t stream);

}  // namespace sanity::kernels
