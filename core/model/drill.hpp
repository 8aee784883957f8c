#pragma once

#include <cstdint>

#include "base/names.hpp"

namespace sanity::inline core {

enum class DrillKind : std::uint8_t {
  slow_gemm,
  wrong_gemm,
  biased_gemm,
  hang_gemm,
  wrong_allreduce,
  hang_allreduce,
  gpu_lost,
  wrong_memory,
  slow_memory,
  wrong_pcie,
  slow_pcie,
  slow_launch,
  hang_launch,
  wrong_sdc,
  wrong_nvlink,
  slow_nvlink,
  wrong_collective,
  hang_collective,
  dead_rank,
  slow_overlap,
  wrong_gradient,
  slow_model,
  hang_model,
  slow_storage,
  wrong_storage,
};

constexpr auto names(DrillKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"slow-gemm",      "wrong-gemm",       "biased-gemm",     "hang-gemm",    "wrong-allreduce",
       "hang-allreduce", "gpu-lost",         "wrong-memory",    "slow-memory",  "wrong-pcie",
       "slow-pcie",      "slow-launch",      "hang-launch",     "wrong-sdc",    "wrong-nvlink",
       "slow-nvlink",    "wrong-collective", "hang-collective", "dead-rank",    "slow-overlap",
       "wrong-gradient", "slow-model",       "hang-model",      "slow-storage", "wrong-storage"});
}

// A fault that is planted beneath the measurement, to prove that the check finds it.
struct Drill {
  DrillKind kind = DrillKind::slow_gemm;
  int device = 0;          // position among the devices under test on the node
  double slowdown = 5;     // for the slow drills: how many times longer the work takes
  std::uint64_t seed = 0;  // chooses the product, the element and the bit that go wrong
};

}  // namespace sanity::inline core
