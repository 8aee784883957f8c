// A model's parameters, with their gradients and their optimiser.
#pragma once

#include "kernels/training/optimisers.hpp"
#include "probes/checks/models/layout.hpp"
#include "probes/checks/models/workspace.hpp"

namespace sanity::probes {

// A parameter of the whole model, and the piece of it that this rank holds.
struct TensorSpec {
  std::string name;  // PyTorch's, and the seed of its values
  kernels::Extent whole;
  float deviation;
  float mean = 0;
  Share rows;
  Share columns;
};

struct Tensor {
  std::size_t offset = 0;
  kernels::Extent piece{};
};

enum class Optimiser : std::uint8_t { adamw, sgd };

// All of a rank's parameters in one row, so that an update, a digest or an all-reduce is one call.
class Weights {
 public:
  Weights(Workspace& workspace, Optimiser optimiser) : workspace_(workspace), optimiser_(optimiser) {}

  // All are added before the first reset.
  Tensor add(TensorSpec spec);
  void reset();
  void update(kernels::Schedule schedule) const;

  kernels::Trainable operator[](const Tensor& tensor) const;
  std::span<float> values() const { return {all_.values, count_}; }
  std::span<float> gradients() const { return {all_.gradient, count_}; }
  const std::vector<std::pair<TensorSpec, Tensor>>& tensors() const { return tensors_; }

 private:
  Workspace& workspace_;
  Optimiser optimiser_;
  std::vector<std::pair<TensorSpec, Tensor>> tensors_;
  std::size_t count_ = 0;
  Pool pool_ = workspace_.new_pool();
  kernels::Trainable all_{};
};

}  // namespace sanity::probes
