// The memory and the matrix products of one GPU's model.
#pragma once

#include <map>
#include <span>

#include "kernels/training/columns.hpp"
#include "probes/devices/cuda/gpu.hpp"
#include "probes/devices/cuda/matmul.hpp"

namespace sanity::probes {

using kernels::Bf16;

// A model's hundreds of buffers, cut from a few allocations, since each allocation takes long.
class Pool {
 public:
  template <typename Element>
  Element* take(std::size_t count) {
    return static_cast<Element*>(take_bytes(count * sizeof(Element)));
  }

 private:
  void* take_bytes(std::size_t bytes);

  std::vector<DeviceMemory<std::byte>> blocks_;
  std::span<std::byte> left_;
};

template <typename Element>
struct Operand {
  Element* elements;
  MatrixShape shape;

  Operand turned() const { return {elements, shape.turned()}; }
};

// What the models on one GPU share: its stream, scratch memory and cuBLASLt's plans.
class Workspace {
 public:
  explicit Workspace(const Gpu& gpu) : gpu_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  cudaStream_t stream() const { return gpu_.stream(); }
  float* scratch() const { return scratch_; }

  // For a kernel's launcher, whose last argument is the stream.
  template <typename Launcher, typename... Arguments>
  void launch(Launcher launcher, Arguments... arguments) const {
    require(launcher(arguments..., stream()), "a training step");
  }

  void multiply(Operand<const void> left, Operand<const void> right, Operand<void> product, const Blend& blend = {},
                int stacked = 1);
  int* upload(Pool& pool, const std::vector<int>& numbers) const;

  // The algorithms chosen so far, which decide the order of summation.
  std::string describe() const;

 private:
  const Gpu& gpu_;
  Cublas cublas_ = open_cublas();
  Pool pool_;
  float* scratch_ = pool_.take<float>(kernels::column_scratch);
  std::byte* matmul_scratch_ = pool_.take<std::byte>(Matmul::workspace_bytes);
  std::map<ProductShape, Matmul> plans_;
};

}  // namespace sanity::probes
