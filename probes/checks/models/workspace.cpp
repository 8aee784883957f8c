#include "probes/checks/models/workspace.hpp"

#include "probes/checks/models/convolution.hpp"

namespace sanity::probes {

void* Pool::take_bytes(std::size_t bytes) {
  constexpr std::size_t block_bytes = 256 << 20;
  constexpr std::size_t alignment = 256;
  bytes = (bytes + alignment - 1) / alignment * alignment;
  if (bytes > block_bytes / 4) return allocate(bytes);
  if (bytes > left_.size()) left_ = {allocate(block_bytes), block_bytes};
  return std::exchange(left_, left_.subspan(bytes)).data();
}

std::byte* Pool::allocate(std::size_t bytes) {
  return blocks_.emplace_back(allocate_on_device<std::byte>(skipped_ + bytes)).get() + skipped_;
}

LibraryDrills LibraryDrills::take(Probe& probe, int position) {
  const auto flip_of = [&](const char* kind) {
    const auto drill = probe.take_drill(kind, position);
    // Below the sign bit, since minus zero is no wrong answer.
    return DrillEffect{.flip = drill ? std::optional(seeded_flip(drill->seed, 15)) : std::nullopt};
  };
  return {flip_of("biased-gemm"), probe.result.check == "resnet" ? flip_of("biased-convolution") : DrillEffect()};
}

void Workspace::multiply(Operand<const void> left, Operand<const void> right, Operand<void> product, const Blend& blend,
                         int stacked) {
  const ProductShape shape{left.shape, right.shape, product.shape, stacked, blend.bias != nullptr};
  const Matmul& plan = plans_.try_emplace(shape, cublas_, shape, matmul_scratch_).first->second;
  const Product call{plan, left.elements, right.elements, product.elements, blend};
  used_.products.insert_or_assign({shape, blend.addend != nullptr}, call);
  probes::multiply(gpu_, call, drills_.product);
}

void Workspace::convolve(Convolutions& convolutions, const kernels::Convolution& convolution) {
  const auto run = [this, &convolutions](const kernels::Convolution& call) {
    convolutions.run(call);
    gpu_.corrupt(drills_.convolution, call.result(), call.result_shape().size(), 16);
  };
  used_.convolutions.insert_or_assign({convolution.shape, convolution.unknown}, UsedConvolution{convolution, run});
  run(convolution);
}

int* Workspace::upload(Pool& pool, const std::vector<int>& numbers) const {
  int* target = pool.take<int>(numbers.size());
  require(cudaMemcpyAsync(target, numbers.data(), numbers.size() * sizeof(int), cudaMemcpyHostToDevice, stream()),
          "the upload of a batch");
  gpu_.finish("the upload of a batch");
  return target;
}

std::string Workspace::describe() const {
  std::string text;
  for (const auto& [shape, plan] : plans_) text += plan.describe() + ";";
  return text;
}

}  // namespace sanity::probes
