#include <cuda/std/chrono>

#include "kernels/faults.hpp"

namespace sanity::kernels {
namespace {

__global__ void flip_kernel(unsigned char* bytes, std::uint64_t bit) {
  bytes[bit / 8] ^= 1U << (bit % 8);
}

__global__ void spin_kernel(int seconds) {
  using Clock = cuda::std::chrono::system_clock;
  const auto end = Clock::now() + cuda::std::chrono::seconds(seconds);
  while (Clock::now() < end) __nanosleep(100'000);
}

}  // namespace

cudaError_t flip_bit(void* data, std::uint64_t bit, cudaStream_t stream) {
  flip_kernel<<<1, 1, 0, stream>>>(static_cast<unsigned char*>(data), bit);
  return cudaGetLastError();
}

cudaError_t spin(int seconds, cudaStream_t stream) {
  spin_kernel<<<1, 1, 0, stream>>>(seconds);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
