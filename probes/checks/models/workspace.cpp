#include "probes/checks/models/workspace.hpp"

namespace sanity::probes {

void* Pool::take_bytes(std::size_t bytes) {
  constexpr std::size_t block_bytes = 256 << 20;
  constexpr std::size_t alignment = 256;
  bytes = (bytes + alignment - 1) / alignment * alignment;
  if (bytes > block_bytes / 4) return blocks_.emplace_back(allocate_on_device<std::byte>(bytes)).get();
  if (bytes > left_.size())
    left_ = {blocks_.emplace_back(allocate_on_device<std::byte>(block_bytes)).get(), block_bytes};
  return std::exchange(left_, left_.subspan(bytes)).data();
}

void Workspace::multiply(Operand<const void> left, Operand<const void> right, Operand<void> product, const Blend& blend,
                         int stacked) {
  const ProductShape shape{left.shape, right.shape, product.shape, stacked, blend.bias != nullptr};
  const Matmul& plan = plans_.try_emplace(shape, cublas_, shape, matmul_scratch_).first->second;
  plan.run(left.elements, right.elements, product.elements, stream(), blend);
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
