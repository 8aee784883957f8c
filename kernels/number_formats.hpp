// The number types that training uses, and their bits. Integer arithmetic does all the encoding, so that no
// floating-point unit has a part in its own test.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define SANITY_HOST_AND_DEVICE __host__ __device__
#else
#define SANITY_HOST_AND_DEVICE
#endif

namespace sanity::kernels {

enum class NumberType : std::uint8_t { fp8_e4m3, fp8_e5m2, tf32, fp16, bf16, int8, fp32, fp64, int32 };

// What the numbers of a test look like. Dense ones have nearly all bits set; sparse ones are zero or have few. Wide
// operands span their type's exponents, and cancel in the result; with wide results, those span theirs.
enum class Values : std::uint8_t { uniform, dense, sparse, wide_operands, wide_results, subnormal };
constexpr int kinds_of_values = 6;

constexpr std::uint64_t low_bits(int count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

struct NumberFormat {
  int bits;
  int exponent_bits;  // none in an integer, all of whose bits but the sign count as its fraction
  int fraction_bits;

  constexpr bool is_integer() const { return exponent_bits == 0; }
  constexpr int precision() const { return fraction_bits + (is_integer() ? 0 : 1); }
  constexpr int padding() const { return bits - 1 - exponent_bits - fraction_bits; }
  // Of the normal numbers. E4M3 has one more at the top, which holds its NaN.
  constexpr int max_exponent() const { return is_integer() ? 0 : (1 << (exponent_bits - 1)) - 1; }
  constexpr int min_exponent() const { return is_integer() ? 0 : 1 - max_exponent(); }

  constexpr std::uint64_t sign_bit() const { return std::uint64_t{1} << (bits - 1); }
  constexpr std::uint64_t fraction_of(std::uint64_t word) const { return word >> padding() & low_bits(fraction_bits); }
  constexpr int exponent_field_of(std::uint64_t word) const {
    return static_cast<int>(word >> (padding() + fraction_bits) & low_bits(exponent_bits));
  }
};

constexpr NumberFormat format_of(NumberType type) {
  switch (type) {
    case NumberType::fp8_e4m3:
      return {8, 4, 3};
    case NumberType::fp8_e5m2:
      return {8, 5, 2};
    case NumberType::tf32:
      return {32, 8, 10};
    case NumberType::fp16:
      return {16, 5, 10};
    case NumberType::bf16:
      return {16, 8, 7};
    case NumberType::int8:
      return {8, 0, 7};
    case NumberType::fp32:
      return {32, 8, 23};
    case NumberType::fp64:
      return {64, 11, 52};
    case NumberType::int32:
      break;
  }
  return {32, 0, 31};
}

// What a matrix instruction adds up its products in.
constexpr NumberType accumulator_of(NumberType type) {
  if (format_of(type).is_integer()) return NumberType::int32;
  return type == NumberType::fp64 ? type : NumberType::fp32;
}

SANITY_HOST_AND_DEVICE inline int bit_length(std::uint64_t word) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(word));
#else
  return word == 0 ? 0 : 64 - __builtin_clzll(word);
#endif
}

// whole * 2^exponent
struct Scaled {
  std::int64_t whole = 0;
  int exponent = 0;
};

// Rounds to the nearest, and a tie to even. The number must lie within the format's range.
SANITY_HOST_AND_DEVICE inline std::uint64_t to_bits(NumberFormat format, Scaled number) {
  if (format.is_integer() || number.whole == 0) return static_cast<std::uint64_t>(number.whole) & low_bits(format.bits);
  auto digits = static_cast<std::uint64_t>(number.whole < 0 ? -number.whole : number.whole);
  const int exponent = std::max(number.exponent + bit_length(digits) - 1, format.min_exponent());
  const int dropped = exponent - format.fraction_bits - number.exponent;
  digits = dropped <= 0 ? digits << -dropped : (digits + low_bits(dropped - 1) + (digits >> dropped & 1U)) >> dropped;
  // The leading digit of a normal number carries into the exponent.
  const std::uint64_t size =
      (static_cast<std::uint64_t>(exponent - format.min_exponent()) << format.fraction_bits) + digits;
  return (number.whole < 0 ? format.sign_bit() : 0) | size << format.padding();
}

SANITY_HOST_AND_DEVICE inline double from_bits(NumberFormat format, std::uint64_t word) {
  const bool negative = (word & format.sign_bit()) != 0;
  const std::uint64_t fraction = format.fraction_of(word);
  if (format.is_integer())
    return static_cast<double>(fraction) - (negative ? static_cast<double>(format.sign_bit()) : 0);
  const int field = format.exponent_field_of(word);
  const std::uint64_t digits = field > 0 ? fraction + low_bits(format.fraction_bits) + 1 : fraction;
  double size = ldexp(static_cast<double>(digits), std::max(field, 1) - format.max_exponent() - format.fraction_bits);
  if (field > 2 * format.max_exponent()) size = fraction == 0 ? INFINITY : NAN;
  return negative ? -size : size;
}

}  // namespace sanity::kernels
