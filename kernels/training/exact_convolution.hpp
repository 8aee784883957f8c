// Fills a convolution's tensors with small whole numbers, and compares every element of the result with integer
// arithmetic. All images are one image or its negative, so that only one need be convolved for that.
#pragma once

#include "kernels/mismatch.hpp"
#include "kernels/training/convolution_shape.hpp"

namespace sanity::kernels {

// `data` chooses the numbers. With `moved`, they lie in other channels.
cudaError_t fill_exact_convolution(const Convolution& convolution, std::uint64_t data, bool moved, cudaStream_t stream);

constexpr std::size_t reference_size(const Convolution& convolution) {
  const Images result = convolution.result_shape();
  return result.size() / (convolution.unknown == Unknown::filter_gradient ? 1 : result.count);
}

// `reference` is scratch for reference_size numbers.
cudaError_t compare_exact_convolution(const Convolution& convolution, std::uint64_t data, bool moved, int* reference,
                                      Mismatch* mismatch, cudaStream_t stream);

}  // namespace sanity::kernels
