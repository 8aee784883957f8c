// One replica of ResNet-50, as torchvision has it. Batch norm keeps no running means, since nothing is ever inferred.
#pragma once

#include "probes/checks/models/convolution.hpp"
#include "probes/checks/models/linear.hpp"
#include "probes/checks/models/shapes.hpp"
#include "probes/checks/models/trainer.hpp"

namespace sanity::probes {

class Resnet : public Model {
 public:
  Resnet(Workspace& workspace, Convolutions& convolutions, const ResnetShape& shape, Share replica);

  Weights& weights() override { return weights_; }
  std::span<const float> compute_gradients(Trainer& trainer) override;
  kernels::Schedule schedule(int step) const override { return {step, 0.005F, 1e-4F}; }

  std::span<const Bf16> pixels() const { return {stem_.x, images().size()}; }
  std::span<const int> labels() const { return {labels_, losses_.size()}; }

 private:
  // A convolution and its batch norm.
  struct Unit {
    ConvolutionShape shape;
    Bf16* x;
    Tensor filter;
    Tensor gain;
    Tensor bias;
    bool relu;
    Bf16* convolved;
    kernels::Moments* moments;
    Bf16* y;
  };

  struct Bottleneck {
    std::array<Unit, 3> units;
    std::optional<Unit> shortcut;
  };

  struct UnitSpec {
    std::string convolution;
    std::string norm;
    int outputs;
    int window;
    int stride = 1;
    bool relu = true;
    float gain = 1;
  };

  kernels::Images images() const { return {shape_.images, shape_.side, 3}; }
  Unit make_unit(Bf16* x, kernels::Images input, const UnitSpec& spec);
  Bottleneck make_bottleneck(Bf16* x, kernels::Images input, const std::string& name, int narrow, int stride);
  kernels::BatchNorm norm_of(const Unit& unit) const;
  void forward(const Unit& unit, const Bf16* bypass = nullptr);
  // As kernels::batch_norm_back, and on through the convolution to `dx`, which may be `dy` or `more`, or null.
  void backward(const Unit& unit, Bf16* dy, const Bf16* more, Bf16* dx);
  void backward_from_logits();

  Workspace& workspace_;
  Convolutions& convolutions_;
  ResnetShape shape_;
  Share replica_;
  Weights weights_{workspace_, Optimiser::sgd};
  Pool pool_ = workspace_.new_pool();
  int* labels_;
  Unit stem_;
  std::uint8_t* choices_;
  std::vector<Bottleneck> blocks_;
  std::optional<Linear> classifier_;
  Bf16* features_;
  Bf16* logits_;
  float* totals_;
  std::span<float> losses_;
  // The gradient of a block's output is that of the next one's branch plus that of its shortcut.
  Bf16* branch_gradient_;
  Bf16* shortcut_gradient_;
  Bf16* convolved_gradient_;
  Bf16* filter_gradient_;
};

}  // namespace sanity::probes
