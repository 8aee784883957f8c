// A fully connected layer, whose outputs or inputs may be divided among tensor ranks.
#pragma once

#include "probes/checks/models/weights.hpp"

namespace sanity::probes {

class Linear {
 public:
  // `weight` has a row for each output, and its name gets PyTorch's endings.
  Linear(Workspace& workspace, Weights& weights, int rows, TensorSpec weight);

  // Where the inputs are divided, each rank makes a part of the sum, and only the first adds the bias and `bypass`.
  void forward(const Bf16* x, Bf16* y, const Bf16* bypass = nullptr) const;
  // With `add`, the parameters' gradients are added to those of earlier microbatches. `dx` may be `x`.
  void backward(const Bf16* x, const Bf16* dy, Bf16* dx, bool add) const;

 private:
  MatrixShape inputs() const { return {rows_, weight_.piece.columns}; }
  MatrixShape outputs() const { return {rows_, weight_.piece.rows}; }
  Operand<const void> matrix() const {
    return {weights_[weight_].rounded, {weight_.piece.rows, weight_.piece.columns}};
  }

  Workspace& workspace_;
  const Weights& weights_;
  int rows_;
  bool adds_bias_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace sanity::probes
