// What memory is filled with. No two words are equal, so a write that lands at another address shows.
#pragma once

#include <cstdint>

#include "kernels/patterns.hpp"

namespace sanity::kernels::patterns {

class WordPattern {
 public:
  // Each odd round is the complement of the one before it.
  explicit constexpr WordPattern(std::uint64_t round)
      : salt_(noise(4, round / 2)), inversion_(round % 2 == 0 ? 0 : ~std::uint64_t{0}) {}
  // Each seed has rounds of its own.
  constexpr WordPattern(std::int64_t seed, std::uint64_t round)
      : WordPattern((static_cast<std::uint64_t>(seed) << 32U) + round) {}

  constexpr std::uint64_t at(std::uint64_t index) const {
    const std::uint64_t x = index * golden_ratio + salt_;
    return x ^ (x >> 32U) ^ inversion_;
  }

 private:
  std::uint64_t salt_;
  std::uint64_t inversion_;
};

// The result of comparing memory with a pattern. It starts as all zeros.
struct WordCounts {
  std::uint64_t checked = 0;
  std::uint64_t wrong = 0;
  std::uint64_t bits = 0;            // that were wrong in any word
  std::uint64_t first_from_end = 0;  // the first wrong word's distance from the end
};

}  // namespace sanity::kernels::patterns
