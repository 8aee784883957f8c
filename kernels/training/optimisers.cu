#include <cmath>

#include "kernels/patterns.hpp"
#include "kernels/training/bf16x8.cuh"
#include "kernels/training/optimisers.hpp"

namespace sanity::kernels {
namespace {

constexpr float first_beta = 0.9F;
constexpr float second_beta = 0.95F;

__device__ void assign(const Trainable& parameters, std::size_t offset, const Bf16x8& values) {
  store(parameters.values + offset, values);
  store(parameters.rounded + offset, values);
}

__device__ Bf16x8 recall(const float* memory, std::size_t offset, Schedule schedule) {
  return load_if(schedule.step > 0 ? memory : nullptr, offset);
}

}  // namespace

cudaError_t draw(Draw noise, Extent piece, Trainable parameter, ShiftedStream stream) {
  return for_each_bf16x8(piece.size(), stream, [=] __device__(std::size_t offset) {
    const std::size_t first = noise.first + offset / piece.columns * noise.whole_columns + offset % piece.columns;
    assign(parameter, offset,
           each([&](int i) { return noise.centre + noise.spread * patterns::uniform(noise.seed, first + i); }));
  });
}

cudaError_t widen(const Bf16* source, std::size_t count, float* target, ShiftedStream stream) {
  return for_each_bf16x8(count, stream,
                         [=] __device__(std::size_t offset) { store(target + offset, load(source + offset)); });
}

cudaError_t adamw(Trainable parameters, std::size_t count, Schedule schedule, ShiftedStream stream) {
  const auto stride = static_cast<float>(schedule.rate / (1 - std::pow(double{first_beta}, schedule.step + 1)));
  const auto unbias = static_cast<float>(1 / (1 - std::pow(double{second_beta}, schedule.step + 1)));
  return for_each_bf16x8(count, stream, [=] __device__(std::size_t offset) {
    const Bf16x8 w = load(parameters.values + offset);
    const Bf16x8 g = load(parameters.gradient + offset);
    const Bf16x8 old_m = recall(parameters.momentum, offset, schedule);
    const Bf16x8 old_s = recall(parameters.squares, offset, schedule);
    const Bf16x8 m = each([&](int i) { return first_beta * old_m[i] + (1 - first_beta) * g[i]; });
    const Bf16x8 s = each([&](int i) { return second_beta * old_s[i] + (1 - second_beta) * g[i] * g[i]; });
    store(parameters.momentum + offset, m);
    store(parameters.squares + offset, s);
    assign(parameters, offset, each([&](int i) {
             return w[i] * (1 - schedule.rate * schedule.decay) - stride * m[i] / (sqrtf(s[i] * unbias) + 1e-8F);
           }));
  });
}

cudaError_t sgd(Trainable parameters, std::size_t count, Schedule schedule, ShiftedStream stream) {
  return for_each_bf16x8(count, stream, [=] __device__(std::size_t offset) {
    const Bf16x8 w = load(parameters.values + offset);
    const Bf16x8 g = load(parameters.gradient + offset);
    const Bf16x8 old_m = recall(parameters.momentum, offset, schedule);
    const Bf16x8 m = each([&](int i) { return first_beta * old_m[i] + g[i] + schedule.decay * w[i]; });
    store(parameters.momentum + offset, m);
    assign(parameters, offset, each([&](int i) { return w[i] - schedule.rate * m[i]; }));
  });
}

}  // namespace sanity::kernels
