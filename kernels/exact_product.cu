#include "kernels/exact_product.hpp"
#include "kernels/mismatch.cuh"
#include "kernels/stored_product.cuh"

namespace sanity::kernels {
namespace {

// Which of the data's lines lies in each of the product's.
struct LineOrder {
  LineOrder(const StoredMatrix& product, bool moved)
      : stacked(product.stacked), rows(product.rows), columns(product.columns), shift(moved ? 1 : 0) {}

  __device__ int turn(int index, int count) const {
    index += shift * (count / 3 + 1);
    return index < count ? index : index - count;
  }
  __device__ std::uint64_t row(ElementPlace place) const {
    return turn(place.matrix, stacked) * rows + turn(place.row, rows);
  }
  __device__ std::uint64_t column(ElementPlace place) const {
    return turn(place.matrix, stacked) * columns + turn(place.column, columns);
  }
  __device__ std::uint64_t element(ElementPlace place) const { return row(place) << 32U | column(place); }

  int stacked;
  int rows;
  int columns;
  int shift;
};

template <typename Number>
__global__ void fill_exact_kernel(StoredMatrix stored, Number number) {
  const NumberFormat format = format_of(stored.type);
  visit_elements(stored, [&](ElementPlace place) { write_element(stored, place, to_bits(format, number(place))); });
}

template <typename Number>
void fill_with(const StoredMatrix& stored, cudaStream_t stream, Number number) {
  if (stored.elements != nullptr) fill_exact_kernel<<<grid_blocks, block_threads, 0, stream>>>(stored, number);
}

__global__ void table_kernel(ExactInputs inputs, std::int64_t* table) {
  const std::uint64_t sum =
      block_sum(inputs.dot_product(blockIdx.x / line_patterns, blockIdx.x % line_patterns, threadIdx.x, block_threads));
  if (threadIdx.x == 0) table[blockIdx.x] = sum;
}

__global__ void compare_product_kernel(StoredProduct stored, ExactInputs inputs, LineOrder order,
                                       const std::int64_t* table, Mismatch* mismatch) {
  const NumberFormat format = format_of(stored.product.type);
  note_checked(mismatch, visit_elements(stored.product, [&](ElementPlace place) {
                 const std::uint64_t row = order.row(place);
                 const std::uint64_t column = order.column(place);
                 Scaled expected = ExactInputs::product(inputs.row(row), inputs.column(column), table);
                 if (stored.addend.elements != nullptr) expected.whole += inputs.addend(order.element(place));
                 if (stored.bias.elements != nullptr)
                   expected.whole += inputs.bias(order.turn(place.column, order.columns));
                 note_if_wrong(mismatch, {format, read_element(stored.product, place), expected, inputs.sum_bits()},
                               row, column);
               }));
}

}  // namespace

cudaError_t fill_exact_inputs(const StoredProduct& stored, const ExactInputs& given, bool moved, cudaStream_t stream) {
  const ExactInputs inputs = given;
  const LineOrder order(stored.product, moved);
  fill_with(stored.left, stream,
            [=] __device__(ElementPlace place) { return inputs.left(inputs.row(order.row(place)), place.column); });
  fill_with(stored.right, stream,
            [=] __device__(ElementPlace place) { return inputs.right(inputs.column(order.column(place)), place.row); });
  fill_with(stored.addend, stream,
            [=] __device__(ElementPlace place) { return Scaled{inputs.addend(order.element(place))}; });
  fill_with(stored.bias, stream, [=] __device__(ElementPlace place) {
    return Scaled{inputs.bias(order.turn(place.column, order.columns))};
  });
  return cudaGetLastError();
}

cudaError_t compare_exact_product(const StoredProduct& stored, const ExactInputs& inputs, bool moved,
                                  std::int64_t* table, Mismatch* mismatch, cudaStream_t stream) {
  if (const cudaError_t error = cudaMemsetAsync(mismatch, 0, sizeof *mismatch, stream); error != cudaSuccess)
    return error;
  table_kernel<<<line_patterns * line_patterns, block_threads, 0, stream>>>(inputs, table);
  compare_product_kernel<<<grid_blocks, block_threads, 0, stream>>>(stored, inputs, LineOrder(stored.product, moved),
                                                                    table, mismatch);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
