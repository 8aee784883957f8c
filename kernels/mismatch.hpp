// The comparison of a result with what exact arithmetic gives.
#pragma once

#include "kernels/number_formats.hpp"
#include "kernels/patterns.hpp"

namespace sanity::kernels {

// It starts as all zeros.
struct Mismatch {
  std::uint64_t checked = 0;
  std::uint64_t wrong = 0;
  std::uint64_t gross = 0;      // of those, the ones that no other way of rounding explains
  std::uint64_t signature = 0;  // of the wrong elements' places in the data, wherever that has been moved
  // One of the wrong elements.
  std::uint64_t row = 0;
  std::uint64_t column = 0;
  double found = 0;
  double expected = 0;
};

// One element of a result.
struct Comparison {
  NumberFormat format;
  std::uint64_t found;
  Scaled expected;
  int sum_bits;  // of the largest sum that the kernel may have met on its way

  // A sum of zero may have either sign.
  SANITY_HOST_AND_DEVICE bool is_right() const {
    return found == to_bits(format, expected) ||
           (expected.whole == 0 && !format.is_integer() && found == format.sign_bit());
  }

  SANITY_HOST_AND_DEVICE double expected_value() const { return from_bits(format, to_bits(format, expected)); }

  SANITY_HOST_AND_DEVICE void show_in(Mismatch& mismatch, std::uint64_t row, std::uint64_t column) const {
    mismatch.row = row;
    mismatch.column = column;
    mismatch.found = from_bits(format, found);
    mismatch.expected = expected_value();
  }

  // The coarsest that a kernel could do is to keep its partial sums in bf16.
  SANITY_HOST_AND_DEVICE bool is_gross() const {
    const double error = fabs(from_bits(format, found) - expected_value());
    return format.is_integer() || !(error <= ldexp(1.0, expected.exponent + sum_bits - 7));
  }
};

constexpr std::uint64_t signature_of(std::uint64_t row, std::uint64_t column) {
  return patterns::noise(row, column);
}

}  // namespace sanity::kernels
