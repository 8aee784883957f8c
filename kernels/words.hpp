// Writing and checking a WordPattern at the speed of the memory.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/word_pattern.hpp"

namespace sanity::kernels {

// Every count of words is a multiple of this.
constexpr std::size_t tile_words = 8192;

cudaError_t write_words(std::uint64_t* words, std::size_t count, patterns::WordPattern pattern, cudaStream_t stream);

// `counts` is in device memory, and is overwritten.
cudaError_t check_words(const std::uint64_t* words, std::size_t count, patterns::WordPattern pattern,
                        patterns::WordCounts* counts, cudaStream_t stream);

}  // namespace sanity::kernels
