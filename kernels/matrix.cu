#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/grid.cuh"
#include "kernels/matrix.hpp"

namespace sanity::kernels {
namespace {

using patterns::Factor;

template <typename Element>
__global__ void fill_kernel(Element* matrix, std::uint64_t count, patterns::Inputs inputs, Factor factor,
                            std::uint64_t first) {
  for (std::uint64_t index = grid_index(); index < count; index += grid_stride()) {
    matrix[index] = Element(patterns::input(inputs, factor, first + index));
  }
}

struct ProductElements {
  const float* elements;
  __device__ std::uint64_t operator()(std::uint64_t index) const { return patterns::checksum_term(elements[index]); }
};

struct IntegerFactor {
  Factor factor;
  __device__ std::uint64_t operator()(std::uint64_t index) const { return patterns::integer_input(factor, index); }
};

// One block for each row. Without `weights`, the checksum weights apply.
template <typename Matrix>
__global__ void weigh_kernel(Matrix at, std::uint64_t size, const std::uint64_t* weights, std::uint64_t* sums) {
  const std::uint64_t row = blockIdx.x;
  std::uint64_t sum = 0;
  for (std::uint64_t k = threadIdx.x; k < size; k += blockDim.x) {
    const std::uint64_t weight = weights != nullptr ? weights[k] : patterns::checksum_weight(k);
    sum += at(row * size + k) * weight;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[row] = sum;
}

}  // namespace

cudaError_t fill_matrix(void* matrix, int size, NumberType type, patterns::Inputs inputs, Factor factor,
                        cudaStream_t stream, std::uint64_t first) {
  const std::uint64_t count = static_cast<std::uint64_t>(size) * size;
  if (type == NumberType::bf16) {
    fill_kernel<<<grid_blocks, block_threads, 0, stream>>>(static_cast<__nv_bfloat16*>(matrix), count, inputs, factor,
                                                           first);
  } else {
    fill_kernel<<<grid_blocks, block_threads, 0, stream>>>(static_cast<__half*>(matrix), count, inputs, factor, first);
  }
  return cudaGetLastError();
}

cudaError_t checksum_product(const float* product, int size, std::uint64_t* sums, cudaStream_t stream) {
  weigh_kernel<<<size, block_threads, 0, stream>>>(ProductElements{product}, size, nullptr, sums);
  return cudaGetLastError();
}

cudaError_t predict_checksums(int size, std::uint64_t* scratch, std::uint64_t* sums, cudaStream_t stream) {
  weigh_kernel<<<size, block_threads, 0, stream>>>(IntegerFactor{Factor::b}, size, nullptr, scratch);
  weigh_kernel<<<size, block_threads, 0, stream>>>(IntegerFactor{Factor::a}, size, scratch, sums);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
