// Where the matrices of a product lie in GPU memory.
#pragma once

#include <cstddef>

#include "kernels/number_formats.hpp"

namespace sanity::kernels {

// Its rows and columns are those that the product sees.
struct StoredMatrix {
  void* elements = nullptr;  // null if the product has no such matrix
  NumberType type = NumberType::bf16;
  int rows = 0;
  int columns = 0;
  bool by_columns = false;  // each column's elements follow each other, and not each row's
  int line_stride = 0;
  int stacked = 1;
  int stack_stride = 0;

  constexpr std::size_t count() const { return std::size_t{1} * stacked * rows * columns; }
  constexpr std::size_t offset_of(int matrix, int row, int column) const {
    return std::size_t{1} * matrix * stack_stride +
           (by_columns ? std::size_t{1} * column * line_stride + row : std::size_t{1} * row * line_stride + column);
  }
  // From its first element to the end of its last.
  constexpr std::size_t bytes() const {
    return (offset_of(stacked - 1, rows - 1, columns - 1) + 1) * format_of(type).bits / 8;
  }
};

struct StoredProduct {
  StoredMatrix left;
  StoredMatrix right;
  StoredMatrix product;
  StoredMatrix addend;
  StoredMatrix bias;
};

}  // namespace sanity::kernels
