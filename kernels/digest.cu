#include "kernels/digest.hpp"
#include "kernels/grid.cuh"
#include "kernels/patterns.hpp"

namespace sanity::kernels {
namespace {

__global__ void digest_kernel(const ulonglong2* __restrict__ pairs, std::uint64_t count, std::uint64_t* parts) {
  std::uint64_t sum = 0;
#pragma unroll 4
  for (std::uint64_t index = grid_index(); index < count; index += grid_stride()) {
    // Streaming loads leave the next product's inputs in the cache.
    const ulonglong2 pair = __ldcs(pairs + index);
    sum += patterns::digest_term(pair.x, 2 * index) + patterns::digest_term(pair.y, 2 * index + 1);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

}  // namespace

cudaError_t digest(const void* data, std::size_t bytes, std::uint64_t* parts, cudaStream_t stream) {
  digest_kernel<<<digest_parts, block_threads, 0, stream>>>(static_cast<const ulonglong2*>(data), bytes / 16, parts);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
