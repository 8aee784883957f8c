#include "probes/checks/models/resnet.hpp"

#include <cmath>

#include <fmt/format.h>

#include "kernels/patterns.hpp"

namespace sanity::probes {
namespace {

constexpr std::array blocks_by_stage = {3, 4, 6, 3};
constexpr int feature_count = 2048;
constexpr std::size_t largest_filter = std::size_t{512} * 512 * 3 * 3;

// Of only ten classes, so that a few steps learn something.
std::vector<int> choose_labels(const ResnetShape& shape, std::uint64_t replica) {
  std::vector<int> labels(shape.images);
  for (int image = 0; image < shape.images; ++image)
    labels[image] = static_cast<int>(kernels::patterns::noise(replica, image) % 10) * (shape.classes / 10);
  return labels;
}

}  // namespace

Resnet::Resnet(Workspace& workspace, Convolutions& convolutions, const ResnetShape& shape, Share replica)
    : workspace_(workspace),
      convolutions_(convolutions),
      shape_(shape),
      replica_(replica),
      labels_(workspace.upload(pool_, choose_labels(shape, numbered(workspace.seed, replica.index)))),
      stem_(make_unit(pool_.take<Bf16>(images().size()), images(), {"conv1", "bn1", 64, 7, 2})),
      choices_(pool_.take<std::uint8_t>(stem_.shape.output().halved().size())),
      features_(pool_.take<Bf16>(kernels::Extent{shape.images, feature_count}.size())),
      logits_(pool_.take<Bf16>(kernels::Extent{shape.images, shape.classes}.size())),
      totals_(pool_.take<float>(shape.images)),
      losses_(pool_.take<float>(shape.images), shape.images),
      // No activation is larger than the stem's.
      branch_gradient_(pool_.take<Bf16>(stem_.shape.output().size())),
      shortcut_gradient_(pool_.take<Bf16>(stem_.shape.output().size())),
      convolved_gradient_(pool_.take<Bf16>(stem_.shape.output().size())),
      filter_gradient_(pool_.take<Bf16>(largest_filter)) {
  workspace.launch(kernels::paint, images(), numbered(workspace.seed, replica.index) * shape.images, labels_, stem_.x);
  kernels::Images input = stem_.shape.output().halved();
  Bf16* x = pool_.take<Bf16>(input.size());
  for (int stage = 0; stage < std::ssize(blocks_by_stage); ++stage) {
    for (int block = 0; block < blocks_by_stage.at(stage); ++block) {
      const int stride = stage > 0 && block == 0 ? 2 : 1;
      blocks_.push_back(make_bottleneck(x, input, fmt::format("layer{}.{}.", stage + 1, block), 64 << stage, stride));
      x = blocks_.back().units.back().y;
      input = blocks_.back().units.back().shape.output();
    }
  }
  classifier_.emplace(workspace, weights_, shape.images, TensorSpec{"fc", {shape.classes, feature_count}, 0.01F});
}

Resnet::Unit Resnet::make_unit(Bf16* x, kernels::Images input, const UnitSpec& spec) {
  const ConvolutionShape shape{input.count, input.side, input.channels, spec.outputs, spec.window, spec.stride};
  const int taps = spec.window * spec.window;
  const float deviation = std::sqrt(2 / static_cast<float>(taps * spec.outputs));
  return {.shape = shape,
          .x = x,
          .filter = weights_.add({spec.convolution + ".weight", {1, spec.outputs * taps * input.channels}, deviation}),
          .gain = weights_.add({spec.norm + ".weight", {1, spec.outputs}, spec.gain / 50, spec.gain}),
          .bias = weights_.add({spec.norm + ".bias", {1, spec.outputs}, 0.01F}),
          .relu = spec.relu,
          .convolved = pool_.take<Bf16>(shape.output().size()),
          .moments = pool_.take<kernels::Moments>(spec.outputs),
          .y = pool_.take<Bf16>(shape.output().size())};
}

Resnet::Bottleneck Resnet::make_bottleneck(Bf16* x, kernels::Images input, const std::string& name, int narrow,
                                           int stride) {
  const Unit first = make_unit(x, input, {name + "conv1", name + "bn1", narrow, 1});
  const Unit second = make_unit(first.y, first.shape.output(), {name + "conv2", name + "bn2", narrow, 3, stride});
  // With a gain of 1 the first gradients are mostly noise, and with the usual 0 most of them are zero.
  const Unit third =
      make_unit(second.y, second.shape.output(), {name + "conv3", name + "bn3", 4 * narrow, 1, 1, true, 0.1F});
  if (input.channels == 4 * narrow) return {{first, second, third}};
  return {{first, second, third},
          make_unit(x, input, {name + "downsample.0", name + "downsample.1", 4 * narrow, 1, stride, false})};
}

std::span<const float> Resnet::compute_gradients(Trainer& /*trainer*/) {
  forward(stem_);
  workspace_.launch(kernels::max_pool, stem_.y, stem_.shape.output(), choices_, blocks_.front().units.front().x);
  for (const auto& [units, shortcut] : blocks_) {
    if (shortcut) forward(*shortcut);
    forward(units[0]);
    forward(units[1]);
    forward(units[2], shortcut ? shortcut->y : units[0].x);
  }
  const Unit& last = blocks_.back().units.back();
  workspace_.launch(kernels::mean_pool, last.y, last.shape.output(), features_);
  classifier_->forward(features_, logits_);
  const kernels::Logits logits{logits_, {shape_.images, shape_.classes}, 0, 1};
  workspace_.launch(kernels::total_logits, logits, totals_);
  workspace_.launch(kernels::cross_entropy, logits, totals_, labels_,
                    1 / static_cast<float>(shape_.images * replica_.count), losses_.data());
  backward_from_logits();
  return losses_;
}

void Resnet::backward_from_logits() {
  classifier_->backward(features_, logits_, features_, false);
  workspace_.launch(kernels::mean_pool_back, blocks_.back().units.back().shape.output(), features_, shortcut_gradient_);
  for (std::size_t block = blocks_.size(); block-- > 0;) {
    const auto& [units, shortcut] = blocks_[block];
    backward(units[2], shortcut_gradient_, block + 1 < blocks_.size() ? branch_gradient_ : nullptr, branch_gradient_);
    backward(units[1], branch_gradient_, nullptr, branch_gradient_);
    backward(units[0], branch_gradient_, nullptr, branch_gradient_);
    if (shortcut) backward(*shortcut, shortcut_gradient_, nullptr, shortcut_gradient_);
  }
  // The stem's own convolved output is still needed, but that of the first block's last unit, as large, is not.
  Bf16* unpooled = blocks_.front().units.back().convolved;
  workspace_.launch(kernels::max_pool_back, stem_.shape.output(), choices_, branch_gradient_, shortcut_gradient_,
                    unpooled);
  backward(stem_, unpooled, nullptr, nullptr);
}

kernels::BatchNorm Resnet::norm_of(const Unit& unit) const {
  return {unit.convolved,
          unit.shape.output().extent(),
          weights_[unit.gain].values,
          weights_[unit.bias].values,
          unit.moments,
          unit.relu,
          unit.y};
}

void Resnet::forward(const Unit& unit, const Bf16* bypass) {
  workspace_.convolve(convolutions_,
                      {unit.shape, Unknown::output, unit.x, weights_[unit.filter].rounded, unit.convolved});
  workspace_.launch(kernels::batch_norm, norm_of(unit), bypass, workspace_.scratch());
}

void Resnet::backward(const Unit& unit, Bf16* dy, const Bf16* more, Bf16* dx) {
  workspace_.launch(kernels::batch_norm_back, norm_of(unit), dy, more, workspace_.scratch(),
                    weights_[unit.gain].gradient, weights_[unit.bias].gradient, convolved_gradient_);
  workspace_.convolve(convolutions_,
                      {unit.shape, Unknown::filter_gradient, unit.x, filter_gradient_, convolved_gradient_});
  workspace_.launch(kernels::widen, filter_gradient_, unit.filter.piece.size(), weights_[unit.filter].gradient);
  if (dx != nullptr)
    workspace_.convolve(convolutions_,
                        {unit.shape, Unknown::input_gradient, dx, weights_[unit.filter].rounded, convolved_gradient_});
}

}  // namespace sanity::probes
