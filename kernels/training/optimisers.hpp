// The first values of parameters, and their updates. Both optimisers are PyTorch's, term for term.
#pragma once

#include "kernels/training/bf16.hpp"

namespace sanity::kernels {

// The optimisers keep fp32 values, and round them for the next step's products.
struct Trainable {
  float* values;
  Bf16* rounded;
  float* gradient;
  float* momentum;
  float* squares;  // for AdamW alone
};

// A piece of a matrix of uniform noise. Ranks that hold different pieces start from the same whole.
struct Draw {
  std::uint64_t seed;
  float centre;
  float spread;
  std::size_t first;  // the piece's first element, in the whole
  int whole_columns;
};

cudaError_t draw(Draw noise, Extent piece, Trainable parameter, ShiftedStream stream);
cudaError_t widen(const Bf16* source, std::size_t count, float* target, ShiftedStream stream);

struct Schedule {
  int step;  // from 0, where what the optimiser remembers is not read
  float rate;
  float decay;
};

// With betas of 0.9 and 0.95, and an epsilon of 1e-8.
cudaError_t adamw(Trainable parameters, std::size_t count, Schedule schedule, ShiftedStream stream);
// With a momentum of 0.9.
cudaError_t sgd(Trainable parameters, std::size_t count, Schedule schedule, ShiftedStream stream);

}  // namespace sanity::kernels
