// Layers and gradients that sum down each column.
#pragma once

#include "kernels/training/rows.hpp"

namespace sanity::kernels {

// Each function's `scratch` holds this many floats.
constexpr std::size_t column_scratch = std::size_t{1} << 18U;

// A parameter's gradient. With `add`, it holds that of earlier microbatches.
struct Gradient {
  float* values;
  bool add;
};

// At most `column_scratch / 2` columns.
cudaError_t sum_columns(const Bf16* dy, Extent extent, float* scratch, Gradient sums, ShiftedStream stream);

cudaError_t norm_rows_gradients(const Bf16* x, Extent extent, const Moments* moments, const Bf16* dy, float* scratch,
                                Gradient gain, Gradient bias, ShiftedStream stream);

// Batch norm of channels-last images, so with a column for each channel.
struct BatchNorm {
  const Bf16* x;
  Extent extent;
  const float* gain;
  const float* bias;
  Moments* moments;  // by column
  bool relu;
  Bf16* y;
};

// `bypass`, which may be null, is added before the ReLU.
cudaError_t batch_norm(const BatchNorm& norm, const Bf16* bypass, float* scratch, ShiftedStream stream);
// The output's gradient is `dy` plus `more`, which may be null. `dy` becomes the gradient before the ReLU, which is
// also the bypass's.
cudaError_t batch_norm_back(const BatchNorm& norm, Bf16* dy, const Bf16* more, float* scratch, float* gain_gradient,
                            float* bias_gradient, Bf16* dx, ShiftedStream stream);

}  // namespace sanity::kernels
