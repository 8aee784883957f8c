// A transformer's embeddings and its activation.
#pragma once

#include "kernels/training/columns.hpp"

namespace sanity::kernels {

// Row `position * samples + sample` is one token's, as in Megatron-LM.
struct Tokens {
  const int* ids;
  int positions;
  int samples;
  int width;
};

// Those rows of the table of words that one rank holds.
struct Words {
  int first;
  int count;
};

// A token that is not among the words adds nothing, and neither do `places` if they are null.
cudaError_t embed(Tokens tokens, Words words, const float* table, const float* places, Bf16* y, ShiftedStream stream);
cudaError_t embed_back(Tokens tokens, Words words, const Bf16* dy, Gradient table, Gradient places,
                       ShiftedStream stream);

// GPT-2's approximation, with tanh.
cudaError_t gelu(const Bf16* x, std::size_t count, Bf16* y, ShiftedStream stream);
cudaError_t gelu_back(const Bf16* x, std::size_t count, Bf16* gradient, ShiftedStream stream);

}  // namespace sanity::kernels
