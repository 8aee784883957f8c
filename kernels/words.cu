#include "kernels/grid.cuh"
#include "kernels/words.hpp"

namespace sanity::kernels {
namespace {

using patterns::WordCounts;
using patterns::WordPattern;

// A block takes one contiguous tile, so the GPU as a whole sweeps through the DRAM's pages in order.
constexpr int pairs_per_thread = tile_words / 2 / block_threads;

__device__ std::uint64_t pair_index(int step) {
  return std::uint64_t{blockIdx.x} * (tile_words / 2) + step * block_threads + threadIdx.x;
}

__global__ void write_kernel(ulonglong2* pairs, WordPattern pattern) {
#pragma unroll
  for (int step = 0; step < pairs_per_thread; ++step) {
    const std::uint64_t index = pair_index(step);
    pairs[index] = {pattern.at(2 * index), pattern.at(2 * index + 1)};
  }
}

__global__ void check_kernel(const ulonglong2* __restrict__ pairs, std::uint64_t count, WordPattern pattern,
                             WordCounts* counts) {
  std::uint64_t bits = 0;
  std::uint32_t wrong_words = 0;  // one bit for each of this thread's
  static_assert(2 * pairs_per_thread <= 32);
#pragma unroll
  for (int step = 0; step < pairs_per_thread; ++step) {
    const std::uint64_t index = pair_index(step);
    const ulonglong2 pair = __ldcs(pairs + index);
    const std::uint64_t low = pair.x ^ pattern.at(2 * index);
    const std::uint64_t high = pair.y ^ pattern.at(2 * index + 1);
    bits |= low | high;
    wrong_words |= (low != 0 ? 1U : 0U) << (2 * step) | (high != 0 ? 2U : 0U) << (2 * step);
  }
  if (wrong_words != 0) {
    const int first = __ffs(static_cast<int>(wrong_words)) - 1;
    atomicAdd(as_atomic(&counts->wrong), __popc(wrong_words));
    atomicOr(as_atomic(&counts->bits), bits);
    atomicMax(as_atomic(&counts->first_from_end), count - (2 * pair_index(first / 2) + first % 2));
  }
  if (threadIdx.x == 0) atomicAdd(as_atomic(&counts->checked), tile_words);
}

}  // namespace

cudaError_t write_words(std::uint64_t* words, std::size_t count, WordPattern pattern, cudaStream_t stream) {
  write_kernel<<<count / tile_words, block_threads, 0, stream>>>(reinterpret_cast<ulonglong2*>(words), pattern);
  return cudaGetLastError();
}

cudaError_t check_words(const std::uint64_t* words, std::size_t count, WordPattern pattern, WordCounts* counts,
                        cudaStream_t stream) {
  if (const cudaError_t error = cudaMemsetAsync(counts, 0, sizeof *counts, stream); error != cudaSuccess) return error;
  check_kernel<<<count / tile_words, block_threads, 0, stream>>>(reinterpret_cast<const ulonglong2*>(words), count,
                                                                 pattern, counts);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
