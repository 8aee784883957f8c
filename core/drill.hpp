#pragma once

#include <cstdint>

#include "core/names.hpp"

namespace sanity {

enum class DrillKind : std::uint8_t { slow_gemm, wrong_gemm, biased_gemm, hang_gemm, wrong_allreduce, hang_allreduce };

constexpr auto names(DrillKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"slow-gemm", "wrong-gemm", "biased-gemm", "hang-gemm", "wrong-allreduce", "hang-allreduce"});
}

// A fault that is planted beneath the measurement, to prove that the check finds it.
struct Drill {
  DrillKind kind = DrillKind::slow_gemm;
  int device = 0;          // position among the devices under test on the node
  double slowdown = 5;     // slow-gemm: how many times longer a product takes
  std::uint64_t seed = 0;  // chooses the product, the element and the bit that go wrong
};

}  // namespace sanity
