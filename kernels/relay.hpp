// The least that a kernel can do and still prove that it ran in its turn: it moves `baton` from `leg` to `leg + 1`.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace sanity::kernels {

cudaError_t relay(std::uint32_t* baton, std::uint32_t leg, cudaStream_t stream);

}  // namespace sanity::kernels
