// The calculations of the known-answer test, as far as the host can do them too. `round` chooses the inputs.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/number_formats.hpp"
#include "kernels/patterns.hpp"

namespace sanity::kernels::known_answers {

enum class Unit : std::uint8_t { tensor, fp32, fp64, integer, shared_memory, special, special_bits };
constexpr int units = 7;

constexpr int threads = 256;  // two warps for each of an SM's four partitions
constexpr int steps = 512;
constexpr int identities = 4;  // that the special functions must satisfy in each step

// The tensor cores multiply 16 x depth by depth x 16, and add the product up `repeats` times.
constexpr int tile = 16;
constexpr int depth = 256;
constexpr int repeats = 8;

// What one block hands in. Each answer is the sum of its threads'.
struct Answers {
  std::uint64_t sm = 0;
  std::uint64_t threads_done = 0;
  std::array<std::uint64_t, units> answers{};
};

// A drill: one bit goes wrong in one unit of one SM.
struct PlantedError {
  std::uint64_t sm = 0;
  Unit unit = Unit::tensor;
  std::uint64_t bits = 0;  // none, unless a drill is on
};

constexpr std::uint64_t seed(std::uint64_t round, int thread) {
  return patterns::noise(5, threads * round + thread);
}

constexpr std::uint64_t advance(std::uint64_t state) {
  return state * 6364136223846793005U + 1442695040888963407U;
}

// Every intermediate result enters the answer, so that an error cannot be rounded away later.
constexpr std::uint64_t absorb(std::uint64_t answer, std::uint64_t value) {
  return patterns::digest_term(answer ^ value, 1);
}

template <typename Real>
SANITY_HOST_AND_DEVICE std::uint64_t bits_of(Real value) {
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

// `defect` is a drill's way in; see defect.cuh.
template <typename MaybeDefect, typename Real>
SANITY_HOST_AND_DEVICE Real passed_through(MaybeDefect& defect, Real operand, Real result) {
  const std::uint64_t bits = defect(bits_of(operand), bits_of(result));
  memcpy(&result, &bits, sizeof result);
  return result;
}

// IEEE 754 fixes every bit of a conversion and of a fused multiply-add, and scaling by a power of two is exact.
template <typename Real, typename MaybeDefect>
SANITY_HOST_AND_DEVICE std::uint64_t multiply_and_add(std::uint64_t state, MaybeDefect& defect) {
  const auto draw = [&] {
    state = advance(state);
    return static_cast<Real>(static_cast<std::int64_t>(state)) * static_cast<Real>(0x1p-63);
  };
  std::uint64_t answer = 0;
  Real x = draw();
  for (int step = 0; step < steps; ++step) {
    const Real factor = draw();
    x = passed_through(defect, factor, std::fma(x, factor, draw()));
    answer = absorb(answer, bits_of(x));
  }
  return answer;
}

template <typename MaybeDefect>
SANITY_HOST_AND_DEVICE std::uint64_t shuffle_integers(std::uint64_t state, MaybeDefect& defect) {
  std::uint64_t answer = 0;
  for (int step = 0; step < steps; ++step) {
    state = patterns::mix(advance(state));
    const auto low = static_cast<std::uint32_t>(state);
    const auto high = static_cast<std::uint32_t>(state >> 32U);
    const std::uint32_t quotient = low / ((high >> 16U) | 1U);
    answer = absorb(
        answer, defect(low, std::uint64_t{low} * high) + (low < high ? low << (high % 32) : ~high & low) + quotient);
  }
  return answer;
}

// Row-major in both factors.
constexpr int tensor_input(std::uint64_t round, patterns::Factor factor, int index) {
  return patterns::integer_input(factor, std::uint64_t{tile} * depth * round + index);
}

}  // namespace sanity::kernels::known_answers
