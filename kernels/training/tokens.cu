#include "kernels/training/bf16x8.cuh"
#include "kernels/training/tokens.hpp"

namespace sanity::kernels {
namespace {

constexpr float gelu_slope = 1.5957691216F;  // twice the root of 2 / pi
constexpr float gelu_cubic = 0.044715F;

// Half of one plus tanh(u) is the logistic function of 2u.
__device__ float gelu_gate(float x) {
  return __fdividef(1.0F, 1.0F + __expf(-gelu_slope * (x + gelu_cubic * x * x * x)));
}

__device__ Bf16x8 earlier(Gradient gradient, std::size_t offset) {
  return load_if(gradient.add ? gradient.values : nullptr, offset);
}

}  // namespace

cudaError_t embed(Tokens tokens, Words words, const float* table, const float* places, Bf16* y, ShiftedStream stream) {
  const Extent extent{tokens.positions * tokens.samples, tokens.width};
  return for_each_bf16x8(extent.size(), stream, [=] __device__(std::size_t offset) {
    const std::size_t row = offset / tokens.width;
    const std::size_t column = offset % tokens.width;
    const int word = tokens.ids[row] - words.first;
    const bool held = word >= 0 && word < words.count;
    store(y + offset, load_if(held ? table : nullptr, static_cast<std::size_t>(word) * tokens.width + column) +
                          load_if(places, row / tokens.samples * tokens.width + column));
  });
}

cudaError_t embed_back(Tokens tokens, Words words, const Bf16* dy, Gradient table, Gradient places,
                       ShiftedStream stream) {
  // Each warp looks for its word among all tokens, so that no two add to one row.
  const int strips = (tokens.width + 255) / 256;
  const cudaError_t error = for_warps(words.count * strips, stream, [=] __device__(int warp, int lane) {
    const int word = warp / strips;
    const int column = warp % strips * 256 + lane * 8;
    const int rows = tokens.positions * tokens.samples;
    const Bf16* source = column < tokens.width ? dy : nullptr;
    Bf16x8 sum{};
#pragma unroll 4
    for (int first = 0; first < rows; first += 32) {
      const bool matches = first + lane < rows && tokens.ids[first + lane] == words.first + word;
      for (unsigned found = __ballot_sync(~0U, matches); found != 0; found &= found - 1) {
        sum = sum + load_if(source, static_cast<std::size_t>(first + __ffs(found) - 1) * tokens.width + column);
      }
    }
    const std::size_t offset = static_cast<std::size_t>(word) * tokens.width + column;
    if (source) store(table.values + offset, earlier(table, offset) + sum);
  });
  if (error != cudaSuccess) return error;
  return for_each_bf16x8(Extent{tokens.positions, tokens.width}.size(), stream, [=] __device__(std::size_t offset) {
    const Bf16* first = dy + offset / tokens.width * tokens.samples * tokens.width + offset % tokens.width;
    Bf16x8 sum = earlier(places, offset);
    for (int sample = 0; sample < tokens.samples; ++sample) sum = sum + load(first + sample * tokens.width);
    store(places.values + offset, sum);
  });
}

cudaError_t gelu(const Bf16* x, std::size_t count, Bf16* y, ShiftedStream stream) {
  return for_each_bf16x8(count, stream, [=] __device__(std::size_t offset) {
    const Bf16x8 v = load(x + offset);
    store(y + offset, each([&](int i) { return v[i] * gelu_gate(v[i]); }));
  });
}

cudaError_t gelu_back(const Bf16* x, std::size_t count, Bf16* gradient, ShiftedStream stream) {
  return for_each_bf16x8(count, stream, [=] __device__(std::size_t offset) {
    const Bf16x8 v = load(x + offset);
    const Bf16x8 d = load(gradient + offset);
    store(gradient + offset, each([&](int i) {
            const float gate = gelu_gate(v[i]);
            return d[i] * gate * (1 + v[i] * (1 - gate) * gelu_slope * (1 + 3 * gelu_cubic * v[i] * v[i]));
          }));
  });
}

}  // namespace sanity::kernels
