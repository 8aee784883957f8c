// Layers that work along each row.
#pragma once

#include "kernels/training/bf16.hpp"

namespace sanity::kernels {

constexpr float norm_epsilon = 1e-5F;

struct Moments {
  float mean;
  float scale;  // one over the standard deviation
};

// LayerNorm. `moments` has one entry for each row.
cudaError_t norm_rows(const Bf16* x, Extent extent, const float* gain, const float* bias, Moments* moments, Bf16* y,
                      ShiftedStream stream);
// Writes the sum of the input's gradient and `bypass`, which may be null or `dx` itself.
cudaError_t norm_rows_back(const Bf16* x, Extent extent, const float* gain, const Moments* moments, const Bf16* dy,
                           const Bf16* bypass, Bf16* dx, ShiftedStream stream);

// In place, over a stack of square matrices, with all above their diagonals masked.
cudaError_t causal_softmax(Bf16* scores, Extent extent, ShiftedStream stream);
cudaError_t causal_softmax_back(const Bf16* weights, Extent extent, Bf16* gradient, ShiftedStream stream);

// One rank's columns of logits whose classes are divided among ranks.
struct Logits {
  Bf16* values;
  Extent extent;
  int part;
  int parts;
};

// Writes each row's log-sum-exp into this part's line of `totals`, and zeros into the other parts' lines.
cudaError_t total_logits(Logits logits, float* totals, ShiftedStream stream);
// Once `totals` is summed over the parts: turns the logits into the gradient of the cross-entropy, times `weight`.
// A row's loss, times `weight`, is written by the part that holds its target; the others write zero.
cudaError_t cross_entropy(Logits logits, const float* totals, const int* targets, float weight, float* losses,
                          ShiftedStream stream);

}  // namespace sanity::kernels
