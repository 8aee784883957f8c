#include "kernels/grid.cuh"
#include "kernels/summands.hpp"

namespace sanity::kernels {
namespace {

__global__ void fill_kernel(float* values, std::uint64_t count, patterns::Summands summands, int rank) {
  for (std::uint64_t index = grid_index(); index < count; index += grid_stride()) {
    values[index] = summands.share(rank, index);
  }
}

__global__ void reset_kernel(Mismatches* found) {
  *found = Mismatches{};
}

__global__ void compare_kernel(const float* values, std::uint64_t count, patterns::Summands summands,
                               Mismatches* found) {
  std::uint64_t compared = 0;
  std::uint64_t wrong = 0;
  for (std::uint64_t index = grid_index(); index < count; index += grid_stride(), ++compared) {
    if (values[index] != summands.sum(index) && wrong++ == 0) atomicMin(&found->first, index);
  }
  if (wrong > 0) atomicAdd(&found->count, wrong);
  compared = block_sum(compared);
  if (threadIdx.x == 0) atomicAdd(&found->compared, compared);
}

}  // namespace

cudaError_t fill_shares(float* values, std::size_t count, const patterns::Summands& summands, int rank,
                        cudaStream_t stream) {
  fill_kernel<<<grid_blocks, block_threads, 0, stream>>>(values, count, summands, rank);
  return cudaGetLastError();
}

cudaError_t compare_sums(const float* values, std::size_t count, const patterns::Summands& summands, Mismatches* found,
                         cudaStream_t stream) {
  reset_kernel<<<1, 1, 0, stream>>>(found);
  compare_kernel<<<grid_blocks, block_threads, 0, stream>>>(values, count, summands, found);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
