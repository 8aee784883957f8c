// The yardstick of the memory check: CUDA's own device-to-device copy, counting bytes read and written.
#include <cuda_runtime_api.h>

#include <algorithm>

#include <fmt/format.h>

#include "probes/devices/cuda/resources.hpp"

int main() try {
  using namespace sanity;
  std::size_t free = 0;
  std::size_t total = 0;
  probes::require(cudaMemGetInfo(&free, &total), "allocation");
  const std::size_t bytes = free / 4 >> 21U << 21U;
  const auto source = probes::allocate_on_device<std::byte>(bytes);
  const auto target = probes::allocate_on_device<std::byte>(bytes);
  const probes::Mark begun;
  const probes::Mark ended;
  double fastest = 0;
  for (int copy = 0; copy < 5; ++copy) {
    begun.record(nullptr);
    probes::require(cudaMemcpyAsync(target.get(), source.get(), bytes, cudaMemcpyDeviceToDevice), "a copy");
    ended.record(nullptr);
    probes::require(cudaEventSynchronize(ended.get()), "a copy");
    fastest = std::max(fastest, 2 * static_cast<double>(bytes) / ended.seconds_since(begun) / 1e9);
  }
  fmt::print("{{\"gb_per_s\": {}}}\n", fastest);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
