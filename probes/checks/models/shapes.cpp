#include "probes/checks/models/shapes.hpp"

#include <fmt/format.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

// For the libraries' kernels and workspaces, NCCL's buffers, and the ends of our own blocks.
constexpr std::size_t overhead_bytes = std::size_t{3} << 29U;

template <typename Shape>
Shape if_it_fits(const Shape& shape, std::size_t free_bytes) {
  if (shape.bytes() <= free_bytes) return shape;
  throw ProbeFailure(Outcome::checker_error, fmt::format("it needs {} MiB of GPU memory, and {} are free",
                                                         shape.bytes() >> 20U, free_bytes >> 20U));
}

}  // namespace

double GptShape::flops() const {
  const double per_token = layers * (12.0 * width + 2.0 * positions) * width + 1.0 * vocabulary * width;
  return 6 * per_token * tokens() * microbatches;
}

std::size_t GptShape::bytes() const {
  const std::size_t parameters = std::size_t{1} * width * (13 * layers * width + 2 * vocabulary + positions);
  // A stage keeps its layers' activations once for each microbatch in flight, and may have a layer more than its share.
  const std::size_t kept = microbatches > 1 ? layers * 3 / 2 : layers;
  const std::size_t per_token = (kept + 1) * (17 * width + heads * positions) + vocabulary;
  return 18 * parameters + 2 * per_token * tokens() + overhead_bytes;
}

std::string GptShape::describe() const {
  return fmt::format("bf16 GPT of {} layers, {} wide, on {} x {} x {} tokens", layers, width, microbatches, samples,
                     positions);
}

// At 224 by 224, an image takes 4.09e9 multiplications forward and twice that back, and leaves 45 MB of activations.
double ResnetShape::flops() const {
  return 6 * 4.09e9 * images * side * side / (224 * 224);
}

std::size_t ResnetShape::bytes() const {
  constexpr std::size_t parameters = 25'600'000;
  return 14 * parameters + std::size_t{1200} * images * side * side + overhead_bytes;
}

std::string ResnetShape::describe() const {
  return fmt::format("bf16 ResNet-50 on {} images of {}^2", images, side);
}

GptShape fitted(GptShape shape, std::size_t free_bytes) {
  while (shape.bytes() > free_bytes && shape.samples > 4) shape.samples /= 2;
  while (shape.bytes() > free_bytes && shape.width > 512) shape.width /= 2;
  return if_it_fits(shape, free_bytes);
}

ResnetShape fitted(ResnetShape shape, std::size_t free_bytes) {
  while (shape.bytes() > free_bytes && shape.images > 16) shape.images /= 2;
  return if_it_fits(shape, free_bytes);
}

}  // namespace sanity::probes
