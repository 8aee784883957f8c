// What one block hands in after the test of an instruction.
#pragma once

#include <array>

#include "kernels/number_formats.hpp"

namespace sanity::kernels {

constexpr int instruction_test_threads = 512;  // four warps for each of an SM's four partitions

struct SmDigests {
  std::uint64_t sm = 0;
  std::uint64_t threads_done = 0;
  std::array<std::uint64_t, kinds_of_values> by_values{};
};

}  // namespace sanity::kernels
