#include "kernels/grid.cuh"
#include "kernels/summands.hpp"

namespace sanity::kernels {
namespace {

__global__ void fill_kernel(float* values, patterns::Payload payload) {
  for (std::uint64_t index = grid_index(); index < payload.inputs(); index += grid_stride()) {
    values[index] = payload.input(index);
  }
}

__global__ void reset_kernel(Mismatches* found) {
  *found = Mismatches{};
}

__global__ void compare_kernel(const float* values, patterns::Payload payload, Mismatches* found) {
  std::uint64_t compared = 0;
  std::uint64_t wrong = 0;
  for (std::uint64_t index = grid_index(); index < payload.outputs(); index += grid_stride(), ++compared) {
    if (values[index] != payload.output(index) && wrong++ == 0) atomicMin(&found->first, index);
  }
  if (wrong > 0) atomicAdd(&found->count, wrong);
  compared = block_sum(compared);
  if (threadIdx.x == 0) atomicAdd(&found->compared, compared);
}

}  // namespace

cudaError_t fill_payload(float* inputs, const patterns::Payload& payload, cudaStream_t stream) {
  fill_kernel<<<grid_blocks, block_threads, 0, stream>>>(inputs, payload);
  return cudaGetLastError();
}

cudaError_t compare_payload(const float* result, const patterns::Payload& payload, Mismatches* found,
                            cudaStream_t stream) {
  reset_kernel<<<1, 1, 0, stream>>>(found);
  compare_kernel<<<grid_blocks, block_threads, 0, stream>>>(result, payload, found);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
