// The kernels of a method that compares products of the same inputs with each other.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/stored_product.hpp"

namespace sanity::benchmarks {

// Uniform from `least` to `most`, and the same every time.
cudaError_t fill_uniformly(const kernels::StoredMatrix& matrix, int least, int most, int factor, cudaStream_t stream);

// Sets `found` if any two elements lie further apart, or one is no number.
cudaError_t find_difference(const kernels::StoredMatrix& one, const kernels::StoredMatrix& other, double tolerance,
                            int* found, cudaStream_t stream);

}  // namespace sanity::benchmarks
