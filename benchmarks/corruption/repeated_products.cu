#include "benchmarks/corruption/repeated_products.hpp"
#include "kernels/patterns.hpp"
#include "kernels/stored_product.cuh"

namespace sanity::benchmarks {
namespace {

using namespace kernels;

__global__ void uniform_kernel(StoredMatrix matrix, int least, int most, int factor) {
  constexpr int digits = 56;
  visit_elements(matrix, [&](ElementPlace place) {
    const std::int64_t share = patterns::noise(factor, matrix.offset_of(0, place.row, place.column)) >> (64 - digits);
    const Scaled number{least * (std::int64_t{1} << digits) + (most - least) * share, -digits};
    write_element(matrix, place, to_bits(format_of(matrix.type), number));
  });
}

__global__ void difference_kernel(StoredMatrix one, StoredMatrix other, double tolerance, int* found) {
  const NumberFormat format = format_of(one.type);
  visit_elements(one, [&](ElementPlace place) {
    const std::uint64_t first = read_element(one, place);
    const std::uint64_t second = read_element(other, place);
    if (first != second && !(fabs(from_bits(format, first) - from_bits(format, second)) <= tolerance)) *found = 1;
  });
}

}  // namespace

cudaError_t fill_uniformly(const StoredMatrix& matrix, int least, int most, int factor, cudaStream_t stream) {
  uniform_kernel<<<grid_blocks, block_threads, 0, stream>>>(matrix, least, most, factor);
  return cudaGetLastError();
}

cudaError_t find_difference(const StoredMatrix& one, const StoredMatrix& other, double tolerance, int* found,
                            cudaStream_t stream) {
  difference_kernel<<<grid_blocks, block_threads, 0, stream>>>(one, other, tolerance, found);
  return cudaGetLastError();
}

}  // namespace sanity::benchmarks
