// What a drill does to one operation.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/fault_model.hpp"
#include "kernels/patterns.hpp"

namespace sanity::probes {

// Both numbers wrap around, at the result's length and at its element's width.
struct BitFlip {
  std::uint64_t element = 0;
  unsigned bit = 0;
};

// What drills do to one operation. The device carries it out; the code that times and verifies never looks at it.
struct DrillEffect {
  int stall_seconds = 0;        // before the operation
  int repeats = 1;              // the operation is done this often, and counted once
  double stretch = 1;           // and then the device idles, until all has taken this many times as long
  std::optional<BitFlip> flip;  // in the result, before it is verified
  kernels::PlantedFault fault;  // likewise, on a GPU
};

// Which of `count` operations a drill strikes.
constexpr int seeded_victim(std::uint64_t seed, int count) {
  return static_cast<int>(kernels::patterns::noise(seed, 0) % count);
}

constexpr BitFlip seeded_flip(std::uint64_t seed, unsigned bits) {
  return {kernels::patterns::noise(seed, 1), static_cast<unsigned>(kernels::patterns::noise(seed, 2) % bits)};
}

}  // namespace sanity::probes
