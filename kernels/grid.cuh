// A thread's place in the grid, and sums over a block.
#pragma once

#include <cstdint>

namespace sanity::kernels {

constexpr int block_threads = 256;
// Several waves on the largest GPU; each thread strides over the rest.
constexpr int grid_blocks = 4096;

__device__ inline std::uint64_t grid_index() {
  return std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline std::uint64_t grid_stride() {
  return std::uint64_t{gridDim.x} * blockDim.x;
}

// CUDA's atomics know 64 bits only by this name.
__device__ inline unsigned long long* as_atomic(std::uint64_t* word) {
  return reinterpret_cast<unsigned long long*>(word);
}

// The result is valid in thread 0. A kernel may call this once.
__device__ inline std::uint64_t block_sum(std::uint64_t value) {
  __shared__ std::uint64_t warps[block_threads / 32];
  for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_down_sync(~0U, value, lanes);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < block_threads / 32; ++warp) value += warps[warp];
  }
  return value;
}

}  // namespace sanity::kernels
