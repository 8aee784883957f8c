// ResNet's convolutions, through cuDNN.
#pragma once

#include <memory>
#include <string>

#include "kernels/training/convolution_shape.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {

using kernels::ConvolutionShape;
using kernels::Unknown;

// cuDNN on one GPU, with the plans that it has made. The library is loaded on first use, so that the other checks run
// without it.
class Convolutions {
 public:
  explicit Convolutions(const Gpu& gpu);
  ~Convolutions();

  void run(const kernels::Convolution& convolution);
  // The library's version, and the engines chosen so far.
  std::string describe() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sanity::probes
