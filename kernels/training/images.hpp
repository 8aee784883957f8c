// Square, channels-last images, and their pooling.
#pragma once

#include "kernels/training/bf16.hpp"

namespace sanity::kernels {

struct Images {
  int count;
  int side;
  int channels;

  constexpr Extent extent() const { return {count * side * side, channels}; }
  constexpr std::size_t size() const { return extent().size(); }
  constexpr Images halved() const { return {count, (side + 1) / 2, channels}; }
};

// Noise, over a coarse pattern that gives the label away. `first` numbers the first image.
cudaError_t paint(Images images, std::uint64_t first, const int* labels, Bf16* pixels, ShiftedStream stream);

// Over 3 by 3 with a stride of 2. `choices` has a byte for each element of `y`.
cudaError_t max_pool(const Bf16* x, Images images, std::uint8_t* choices, Bf16* y, ShiftedStream stream);
// The output's gradient is `dy` plus `more`.
cudaError_t max_pool_back(Images images, const std::uint8_t* choices, const Bf16* dy, const Bf16* more, Bf16* dx,
                          ShiftedStream stream);

// Over each whole image.
cudaError_t mean_pool(const Bf16* x, Images images, Bf16* y, ShiftedStream stream);
cudaError_t mean_pool_back(Images images, const Bf16* dy, Bf16* dx, ShiftedStream stream);

}  // namespace sanity::kernels
