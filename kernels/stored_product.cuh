// Visits, reads and writes the elements of a StoredMatrix.
#pragma once

#include "kernels/grid.cuh"
#include "kernels/stored_product.hpp"

namespace sanity::kernels {

struct ElementPlace {
  int matrix;
  int row;
  int column;
};

// Shares the elements among a grid of any size, with a warp for each line. Returns how many this thread had.
template <typename Visit>
__device__ std::uint64_t visit_elements(const StoredMatrix& stored, Visit visit) {
  const int lines = stored.by_columns ? stored.columns : stored.rows;
  const int length = stored.by_columns ? stored.rows : stored.columns;
  std::uint64_t visited = 0;
  for (auto number = static_cast<int>(grid_index() / 32); number < stored.stacked * lines;
       number += grid_stride() / 32) {
    const int matrix = number / lines;
    const int line = number % lines;
    for (int along = threadIdx.x % 32; along < length; along += 32, ++visited)
      visit(stored.by_columns ? ElementPlace{matrix, along, line} : ElementPlace{matrix, line, along});
  }
  return visited;
}

__device__ inline std::byte* address_of(const StoredMatrix& stored, ElementPlace place) {
  return static_cast<std::byte*>(stored.elements) +
         stored.offset_of(place.matrix, place.row, place.column) * (format_of(stored.type).bits / 8);
}

__device__ inline std::uint64_t read_element(const StoredMatrix& stored, ElementPlace place) {
  const std::byte* address = address_of(stored, place);
  const int bits = format_of(stored.type).bits;
  if (bits == 8) return *reinterpret_cast<const std::uint8_t*>(address);
  if (bits == 16) return *reinterpret_cast<const std::uint16_t*>(address);
  if (bits == 32) return *reinterpret_cast<const std::uint32_t*>(address);
  return *reinterpret_cast<const std::uint64_t*>(address);
}

__device__ inline void write_element(const StoredMatrix& stored, ElementPlace place, std::uint64_t word) {
  std::byte* address = address_of(stored, place);
  const int bits = format_of(stored.type).bits;
  if (bits == 8) *reinterpret_cast<std::uint8_t*>(address) = word;
  if (bits == 16) *reinterpret_cast<std::uint16_t*>(address) = word;
  if (bits == 32) *reinterpret_cast<std::uint32_t*>(address) = word;
  if (bits == 64) *reinterpret_cast<std::uint64_t*>(address) = word;
}

}  // namespace sanity::kernels
