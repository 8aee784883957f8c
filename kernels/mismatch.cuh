// Adds the comparison of one element to a Mismatch in device memory.
#pragma once

#include "kernels/grid.cuh"
#include "kernels/mismatch.hpp"

namespace sanity::kernels {

__device__ inline void note_if_wrong(Mismatch* mismatch, const Comparison& comparison, std::uint64_t row,
                                     std::uint64_t column) {
  if (comparison.is_right()) return;
  atomicAdd(as_atomic(&mismatch->signature), signature_of(row, column));
  if (comparison.is_gross()) atomicAdd(as_atomic(&mismatch->gross), 1);
  if (atomicAdd(as_atomic(&mismatch->wrong), 1) == 0) comparison.show_in(*mismatch, row, column);
}

// Every thread of a block calls this once.
__device__ inline void note_checked(Mismatch* mismatch, std::uint64_t count) {
  count = block_sum(count);
  if (threadIdx.x == 0) atomicAdd(as_atomic(&mismatch->checked), count);
}

}  // namespace sanity::kernels
