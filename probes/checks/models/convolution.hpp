// ResNet's convolutions, through cuDNN.
#pragma once

#include <compare>
#include <memory>
#include <string>

#include "kernels/training/images.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {

// Square filters on channels-last bf16 images, padded so that a stride of 1 keeps their size.
struct ConvolutionShape {
  int images;
  int side;
  int inputs;
  int outputs;
  int window;
  int stride;

  kernels::Images output() const { return {images, (side + stride - 1) / stride, outputs}; }
  auto operator<=>(const ConvolutionShape&) const = default;
};

// Which of the three tensors is written, from the other two.
enum class Unknown : std::uint8_t { output, input_gradient, filter_gradient };

// cuDNN on one GPU, with the plans that it has made. The library is loaded on first use, so that the other checks run
// without it.
class Convolutions {
 public:
  explicit Convolutions(const Gpu& gpu);
  ~Convolutions();

  void run(const ConvolutionShape& shape, Unknown unknown, kernels::Bf16* x, kernels::Bf16* filter, kernels::Bf16* y);
  // The library's version, and the engines chosen so far.
  std::string describe() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sanity::probes
