// The arithmetic of inputs and of verification. It is constexpr, so that kernels and the CPU device share it.
#pragma once

#include <cstdint>
#include <string_view>

namespace sanity::kernels::patterns {

// A bijection that spreads every input bit over the whole word (the finaliser of SplitMix64).
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;

constexpr std::uint64_t noise(std::uint64_t stream, std::uint64_t index) {
  return mix((index + 1) * golden_ratio + mix(stream));
}

constexpr std::uint64_t seed_from(std::string_view text) {
  std::uint64_t seed = 0;
  for (const char letter : text) seed = noise(seed, letter);
  return seed;
}

// In [-1, 1).
constexpr float uniform(std::uint64_t stream, std::uint64_t index) {
  return static_cast<float>(noise(stream, index) >> 40U) * 0x1p-23F - 1;
}

enum class Factor : std::uint8_t { a = 1, b = 2 };
enum class Inputs : std::uint8_t { integers, reals };

// In [-31, 31]: exact in bf16, and no partial sum of 8192 products leaves the integers that fp32 holds exactly.
constexpr int integer_input(Factor factor, std::uint64_t index) {
  return static_cast<int>(((noise(static_cast<std::uint64_t>(factor), index) >> 32U) * 63) >> 32U) - 31;
}

// Reals are uniform in [-1, 1). Every mantissa bit toggles, so they draw the power of real training.
constexpr float input(Inputs inputs, Factor factor, std::uint64_t index) {
  if (inputs == Inputs::integers) return static_cast<float>(integer_input(factor, index));
  return uniform(static_cast<std::uint64_t>(factor), index);
}

// Odd, so that no error in one element vanishes modulo 2^64.
constexpr std::uint64_t checksum_weight(std::uint64_t index) {
  return noise(3, index) | 1U;
}

// A fraction, an infinity or a NaN must not round to the right integer, so it counts as one far out of range.
constexpr std::uint64_t checksum_term(float element) {
  const bool whole =
      element > -0x1p24F && element < 0x1p24F && static_cast<float>(static_cast<int>(element)) == element;
  return whole ? static_cast<std::uint64_t>(static_cast<int>(element)) : golden_ratio;
}

// A digest is the sum of these, in any order. Each is a bijection of its word, so one changed word always shows.
constexpr std::uint64_t digest_term(std::uint64_t word, std::uint64_t index) {
  std::uint64_t x = word + index * golden_ratio;
  x = (x ^ (x >> 32U)) * 0xbf58476d1ce4e5b9U;
  return x ^ (x >> 32U);
}

// What the ranks add up in one all-reduce: whole numbers, as wide as they can be while fp32 sums them exactly in any
// order. A rank's share is base + step * its factor, so the sum costs the same to predict for any number of ranks.
class Summands {
 public:
  constexpr Summands(int ranks, int iteration) : ranks_(ranks), stream_(16 + iteration) {
    while (mask_ > 31 && std::uint64_t{mask_ + 1} * ranks_ > (1U << 23U)) mask_ >>= 1U;
    for (int rank = 0; rank < ranks; ++rank) factors_ += factor(rank);
  }

  constexpr float share(int rank, std::uint64_t index) const { return combine(1, factor(rank), index); }
  constexpr float sum(std::uint64_t index) const { return combine(ranks_, factors_, index); }

 private:
  static constexpr std::uint32_t factor(int rank) { return 1 + rank % 16; }

  constexpr float combine(std::uint32_t bases, std::uint32_t steps, std::uint64_t index) const {
    const std::uint64_t bits = noise(stream_, index);
    const std::uint32_t base = static_cast<std::uint32_t>(bits) & mask_;
    const std::uint32_t step = 1 + (static_cast<std::uint32_t>(bits >> 32U) & (mask_ >> 4U));
    return static_cast<float>(bases * base + steps * step);
  }

  std::uint32_t ranks_;
  std::uint32_t stream_;
  std::uint32_t mask_ = (1U << 23U) - 1;
  std::uint32_t factors_ = 0;
};

}  // namespace sanity::kernels::patterns
