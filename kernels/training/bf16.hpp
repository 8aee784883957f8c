// The kernels of the models. All add in a fixed order and use no atomics, so a step gives the same bits every time.
// Matrices are row-major, begin at a multiple of 16 bytes, and have a multiple of 8 columns.
// cuDNN's fused attention and norms are not used: it compiles them at run time, which takes longer than a whole check.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace sanity::kernels {

enum class Bf16 : std::uint16_t {};

// A stream, and how many idle blocks begin each of its grids. Those take the first SMs, and so move the work to others.
struct ShiftedStream {
  cudaStream_t stream;
  unsigned idle_blocks;

  operator cudaStream_t() const { return stream; }
};

struct Extent {
  int rows;
  int columns;

  constexpr std::size_t size() const { return static_cast<std::size_t>(rows) * columns; }
};

}  // namespace sanity::kernels
