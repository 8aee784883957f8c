#include "probes/checks/models/weights.hpp"

#include <numbers>

#include "kernels/patterns.hpp"

namespace sanity::probes {

Tensor Weights::add(TensorSpec spec) {
  // cuBLASLt's fastest kernels want 256 bytes.
  constexpr std::size_t alignment = 128;
  const Tensor tensor{count_, {spec.rows.part_of(spec.whole.rows), spec.columns.part_of(spec.whole.columns)}};
  count_ += (tensor.piece.size() + alignment - 1) / alignment * alignment;
  tensors_.emplace_back(std::move(spec), tensor);
  return tensor;
}

void Weights::reset() {
  if (all_.values == nullptr) {
    all_ = {pool_.take<float>(count_), pool_.take<Bf16>(count_), pool_.take<float>(count_), pool_.take<float>(count_),
            optimiser_ == Optimiser::adamw ? pool_.take<float>(count_) : nullptr};
  }
  // The gaps between tensors enter the digests too.
  for (const auto row : {values(), gradients()})
    require(cudaMemsetAsync(row.data(), 0, row.size_bytes(), workspace_.stream()), "the first weights");
  for (const auto& [spec, tensor] : tensors_) {
    const std::size_t first = kernels::Extent{spec.rows.first_of(spec.whole.rows), spec.whole.columns}.size() +
                              spec.columns.first_of(spec.whole.columns);
    const kernels::Draw noise{kernels::patterns::seed_from(spec.name) + workspace_.seed, spec.mean,
                              std::numbers::sqrt3_v<float> * spec.deviation, first, spec.whole.columns};
    workspace_.launch(kernels::draw, noise, tensor.piece, (*this)[tensor]);
  }
}

void Weights::update(kernels::Schedule schedule) const {
  workspace_.launch(optimiser_ == Optimiser::adamw ? kernels::adamw : kernels::sgd, all_, count_, schedule);
}

kernels::Trainable Weights::operator[](const Tensor& tensor) const {
  return {all_.values + tensor.offset, all_.rounded + tensor.offset, all_.gradient + tensor.offset};
}

}  // namespace sanity::probes
