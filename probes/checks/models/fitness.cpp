#include "probes/checks/models/fitness.hpp"

#include <fmt/format.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {

void require_bf16(const Gpu& gpu) {
  if (gpu.properties().major < 8)
    throw ProbeFailure(Outcome::not_applicable, "the models need bf16, which this GPU lacks");
}

std::size_t free_bytes_of(const Gpu& gpu) {
  gpu.make_current();
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), "allocation");
  return free;
}

std::string describe_workload(const Gpu& gpu, const std::string& model, const std::string& algorithms, Seed seed) {
  return fmt::format("{}, {} SMs, algorithms {:016x}, seed {}", model, gpu.properties().multiProcessorCount,
                     kernels::patterns::seed_from(algorithms), seed);
}

}  // namespace sanity::probes
