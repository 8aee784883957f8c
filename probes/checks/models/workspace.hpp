// The memory and the matrix products of one GPU's model.
#pragma once

#include <map>
#include <span>
#include <utility>

#include "kernels/training/columns.hpp"
#include "kernels/training/convolution_shape.hpp"
#include "probes/devices/cuda/product.hpp"

namespace sanity::probes {

using kernels::Bf16;

class Convolutions;

// A model's hundreds of buffers, cut from a few allocations, since each allocation takes long.
class Pool {
 public:
  // So many bytes are left out at the start of each allocation.
  explicit Pool(std::size_t skipped = 0) : skipped_(skipped) {}

  template <typename Element>
  Element* take(std::size_t count) {
    return static_cast<Element*>(take_bytes(count * sizeof(Element)));
  }

 private:
  void* take_bytes(std::size_t bytes);
  std::byte* allocate(std::size_t bytes);

  std::size_t skipped_;
  std::vector<DeviceMemory<std::byte>> blocks_;
  std::span<std::byte> left_;
};

template <typename Element>
struct Operand {
  Element* elements;
  MatrixShape shape;

  Operand turned() const { return {elements, shape.turned()}; }
};

// A replica's number among those of all seeds, which chooses its batch.
constexpr std::uint64_t numbered(Seed seed, int replica) {
  return (static_cast<std::uint64_t>(seed) << 20U) + replica;
}

struct UsedConvolution {
  kernels::Convolution convolution;
  std::function<void(const kernels::Convolution&)> run;
};

// The latest call of each of the libraries' kernels. A product with an addend may have another than one without.
struct UsedKernels {
  std::map<std::pair<ProductShape, bool>, Product> products;
  std::map<std::pair<kernels::ConvolutionShape, kernels::Unknown>, UsedConvolution> convolutions;
};

// What drills do to every result of the libraries.
struct LibraryDrills {
  // Takes those that are ordered for the GPU at this position.
  static LibraryDrills take(Probe& probe, int position);

  DrillEffect product;
  DrillEffect convolution;
};

// What the models on one GPU share: its stream, scratch memory and cuBLASLt's plans.
class Workspace {
 public:
  explicit Workspace(const Gpu& gpu, const LibraryDrills& drills = {}) : gpu_(gpu), drills_(drills) {}

  const Gpu& gpu() const { return gpu_; }
  cudaStream_t stream() const { return gpu_.stream(); }
  float* scratch() const { return scratch_; }
  const LibraryDrills& drills() const { return drills_; }
  Pool new_pool() const { return Pool(moved ? 17 * 4096 : 0); }

  // For a kernel's launcher, whose last argument is the stream.
  template <typename Launcher, typename... Arguments>
  void launch(Launcher launcher, Arguments... arguments) const {
    require(launcher(arguments..., kernels::ShiftedStream{stream(), moved ? 3U : 0U}), "a training step");
  }

  void multiply(Operand<const void> left, Operand<const void> right, Operand<void> product, const Blend& blend = {},
                int stacked = 1);
  void convolve(Convolutions& convolutions, const kernels::Convolution& convolution);
  UsedKernels take_used_kernels() { return std::exchange(used_, {}); }
  int* upload(Pool& pool, const std::vector<int>& numbers) const;

  // The algorithms chosen so far, which decide the order of summation.
  std::string describe() const;

  Seed seed = 0;  // of a model's weights and its batch
  // Our own kernels then give their work to other SMs, and a new model lies at other addresses.
  bool moved = false;

 private:
  const Gpu& gpu_;
  LibraryDrills drills_;
  Cublas cublas_ = open_cublas();
  Pool pool_;
  float* scratch_ = pool_.take<float>(kernels::column_scratch);
  std::byte* matmul_scratch_ = pool_.take<std::byte>(Matmul::workspace_bytes);
  std::map<ProductShape, Matmul> plans_;
  UsedKernels used_;
};

}  // namespace sanity::probes
