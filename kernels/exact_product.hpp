// Fills the factors of any product with ExactInputs, and compares every element of the result with exact arithmetic.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/exact_inputs.hpp"
#include "kernels/mismatch.hpp"
#include "kernels/stored_product.hpp"

namespace sanity::kernels {

// With `moved`, the same data lie in other rows and columns, and so fall to other SMs.
cudaError_t fill_exact_inputs(const StoredProduct& stored, const ExactInputs& inputs, bool moved, cudaStream_t stream);

// `table` is scratch for line_patterns squared words.
cudaError_t compare_exact_product(const StoredProduct& stored, const ExactInputs& inputs, bool moved,
                                  std::int64_t* table, Mismatch* mismatch, cudaStream_t stream);

}  // namespace sanity::kernels
