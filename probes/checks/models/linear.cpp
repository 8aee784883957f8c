#include "probes/checks/models/linear.hpp"

namespace sanity::probes {

Linear::Linear(Workspace& workspace, Weights& weights, int rows, TensorSpec weight)
    : workspace_(workspace), weights_(weights), rows_(rows), adds_bias_(weight.columns.is_first()) {
  const TensorSpec bias{
      .name = weight.name + ".bias", .whole = {1, weight.whole.rows}, .deviation = 0.01F, .columns = weight.rows};
  weight.name += ".weight";
  weight_ = weights.add(std::move(weight));
  bias_ = weights.add(bias);
}

void Linear::forward(const Bf16* x, Bf16* y, const Bf16* bypass) const {
  workspace_.multiply({x, inputs()}, matrix().turned(), {y, outputs()},
                      adds_bias_ ? Blend{.addend = bypass, .bias = weights_[bias_].rounded} : Blend{});
}

void Linear::backward(const Bf16* x, const Bf16* dy, Bf16* dx, bool add) const {
  workspace_.launch(kernels::sum_columns, dy, kernels::Extent{rows_, weight_.piece.rows}, workspace_.scratch(),
                    kernels::Gradient{weights_[bias_].gradient, add});
  float* gradient = weights_[weight_].gradient;
  workspace_.multiply({dy, outputs().turned()}, {x, inputs()},
                      {gradient, {weight_.piece.rows, weight_.piece.columns, kernels::NumberType::fp32}},
                      {.addend = add ? gradient : nullptr});
  workspace_.multiply({dy, outputs()}, matrix(), {dx, inputs()});
}

}  // namespace sanity::probes
