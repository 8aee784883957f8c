#include "kernels/relay.hpp"

namespace sanity::kernels {
namespace {

__global__ void relay_kernel(std::uint32_t* baton, std::uint32_t leg) {
  atomicCAS(baton, leg, leg + 1);
}

}  // namespace

cudaError_t relay(std::uint32_t* baton, std::uint32_t leg, cudaStream_t stream) {
  relay_kernel<<<1, 1, 0, stream>>>(baton, leg);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
