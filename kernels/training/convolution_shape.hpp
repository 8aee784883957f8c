// The convolutions of ResNet.
#pragma once

#include <tuple>

#include "kernels/training/images.hpp"

namespace sanity::kernels {

// Square filters on channels-last bf16 images, padded so that a stride of 1 keeps their size.
struct ConvolutionShape {
  int images;
  int side;
  int inputs;
  int outputs;
  int window;
  int stride;

  constexpr Images input() const { return {images, side, inputs}; }
  constexpr Images filter() const { return {outputs, window, inputs}; }
  constexpr Images output() const { return {images, (side + stride - 1) / stride, outputs}; }

  constexpr auto tied() const { return std::tuple(images, side, inputs, outputs, window, stride); }
  bool operator<(const ConvolutionShape& other) const { return tied() < other.tied(); }
};

// Which of the three tensors is written, from the other two.
enum class Unknown : std::uint8_t { output, input_gradient, filter_gradient };

struct Convolution {
  ConvolutionShape shape;
  Unknown unknown;
  Bf16* x;
  Bf16* filter;
  Bf16* y;

  constexpr Bf16* result() const {
    if (unknown == Unknown::output) return y;
    return unknown == Unknown::input_gradient ? x : filter;
  }
  constexpr Images result_shape() const {
    if (unknown == Unknown::output) return shape.output();
    return unknown == Unknown::input_gradient ? shape.input() : shape.filter();
  }
};

}  // namespace sanity::kernels
