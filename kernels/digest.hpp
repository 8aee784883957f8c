// A digest of a buffer in GPU memory.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace sanity::kernels {

constexpr int digest_parts = 1024;

// Writes `digest_parts` words that add up to the sum of patterns::digest_term over `data`, a multiple of 16 bytes.
// They may go straight to pinned host memory, which spares the stream a memset and a copy.
cudaError_t digest(const void* data, std::size_t bytes, std::uint64_t* parts, cudaStream_t stream);

}  // namespace sanity::kernels
