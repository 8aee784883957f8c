// What one thread moves at once: 16 bytes of bf16.
#pragma once

#include <cuda_bf16.h>

#include "kernels/grid.cuh"
#include "kernels/training/bf16.hpp"

namespace sanity::kernels {

struct Bf16x8 {
  float at[8];

  __device__ float operator[](int index) const { return at[index]; }
  __device__ float sum() const { return ((at[0] + at[1]) + (at[2] + at[3])) + ((at[4] + at[5]) + (at[6] + at[7])); }
};

template <typename Element>
__device__ Bf16x8 each(Element element) {
  Bf16x8 result;
#pragma unroll
  for (int index = 0; index < 8; ++index) result.at[index] = element(index);
  return result;
}

__device__ inline Bf16x8 operator+(const Bf16x8& a, const Bf16x8& b) {
  return each([&](int i) { return a[i] + b[i]; });
}

__device__ inline Bf16x8 load(const Bf16* source) {
  const uint4 raw = *reinterpret_cast<const uint4*>(source);
  const unsigned pairs[4] = {raw.x, raw.y, raw.z, raw.w};
  return each([&](int i) { return __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16U : pairs[i / 2] & 0xffff0000U); });
}

__device__ inline Bf16x8 load(const float* source) {
  const float4 low = *reinterpret_cast<const float4*>(source);
  const float4 high = *reinterpret_cast<const float4*>(source + 4);
  return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

// Zeros where there is no such matrix.
template <typename Element>
__device__ Bf16x8 load_if(const Element* matrix, std::size_t offset) {
  return matrix ? load(matrix + offset) : Bf16x8{};
}

__device__ inline unsigned pack(float low, float high) {
  const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
  return pair.x | unsigned{pair.y} << 16U;
}

__device__ inline void store(Bf16* target, const Bf16x8& v) {
  *reinterpret_cast<uint4*>(target) = {pack(v[0], v[1]), pack(v[2], v[3]), pack(v[4], v[5]), pack(v[6], v[7])};
}

__device__ inline void store(float* target, const Bf16x8& v) {
  *reinterpret_cast<float4*>(target) = {v[0], v[1], v[2], v[3]};
  *reinterpret_cast<float4*>(target + 4) = {v[4], v[5], v[6], v[7]};
}

// Every lane gets the result.
__device__ inline float warp_sum(float value) {
  for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0U, value, lanes);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int lanes = 16; lanes > 0; lanes /= 2) value = fmaxf(value, __shfl_xor_sync(~0U, value, lanes));
  return value;
}

constexpr unsigned blocks_for(std::size_t threads) {
  return static_cast<unsigned>((threads + block_threads - 1) / block_threads);
}

template <typename Work>
__global__ void bf16x8_kernel(std::size_t count, unsigned idle_blocks, Work work) {
  if (blockIdx.x < idle_blocks) return;
  if (const std::size_t offset = 8 * (grid_index() - idle_blocks * block_threads); offset < count) work(offset);
}

// Calls `work` with the offset of every eighth element.
template <typename Work>
cudaError_t for_each_bf16x8(std::size_t count, ShiftedStream stream, Work work) {
  bf16x8_kernel<<<stream.idle_blocks + blocks_for(count / 8), block_threads, 0, stream>>>(count, stream.idle_blocks,
                                                                                          work);
  return cudaGetLastError();
}

template <typename Work>
__global__ void warps_kernel(int count, unsigned idle_blocks, Work work) {
  if (blockIdx.x < idle_blocks) return;
  if (const auto warp = static_cast<int>((grid_index() - idle_blocks * block_threads) / 32); warp < count)
    work(warp, static_cast<int>(threadIdx.x % 32));
}

// Calls `work` with each number below `count`, in all lanes of one warp.
template <typename Work>
cudaError_t for_warps(int count, ShiftedStream stream, Work work) {
  warps_kernel<<<stream.idle_blocks + blocks_for(std::size_t{32} * count), block_threads, 0, stream>>>(
      count, stream.idle_blocks, work);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
