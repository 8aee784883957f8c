// Random operands for an instruction, with every bit of their fractions in use.
#pragma once

#include "kernels/exact_inputs.hpp"
#include "kernels/instruction.hpp"

namespace sanity::kernels {

// One thread's operands for one round of a * b + c. All threads of a round have about the same exponents, so that the
// terms of a sum are of one size and none is lost in it.
class Operands {
 public:
  constexpr Operands(Instruction instruction, Values values, std::uint64_t round, int thread)
      : instruction_(instruction), values_(values), next_(patterns::noise(round, 1 + thread)) {
    const NumberFormat factors = format_of(instruction.type);
    const NumberFormat results = instruction.result();
    const std::uint64_t bits = patterns::noise(round, 0);
    const int least = factors.min_exponent();
    const int most = factors.max_exponent();
    if (values == Values::wide_operands) {
      a_ = ExponentRange{least, most + 1}.pick(bits);
      b_ = std::max(-a_, least);
    } else if (values == Values::wide_results) {
      const int sum =
          ExponentRange{std::max(2 * least, results.min_exponent()), std::min(2 * most, results.max_exponent())}.pick(
              bits);
      a_ = sum / 2;
      b_ = sum - a_;
    } else if (values == Values::subnormal) {
      a_ = least - 1;
      b_ = ExponentRange{-2, 6}.pick(bits);
    }
  }

  // Each is a register's worth: 32 bits, or one number of 64.
  constexpr std::uint64_t a() { return word(instruction_.operand(), a_); }
  constexpr std::uint64_t b() { return word(instruction_.operand(), b_); }
  constexpr std::uint64_t c() { return word(instruction_.result(), a_ + b_); }

 private:
  constexpr std::uint64_t word(NumberFormat format, int exponent) {
    std::uint64_t packed = 0;
    for (int filled = 0; filled < 32; filled += format.bits) packed |= number(format, exponent) << filled;
    return packed;
  }

  // A finite one, with that exponent or one of the three below it.
  constexpr std::uint64_t number(NumberFormat format, int exponent) {
    next_ += patterns::golden_ratio;
    const std::uint64_t bits = patterns::mix(next_);
    const std::uint64_t all = low_bits(format.fraction_bits);
    const std::uint64_t one_bit = std::uint64_t{1} << (((bits >> 52U & 0x7fU) * format.fraction_bits) >> 7U);
    const std::uint64_t odd_one = (bits >> 59U & 1U) != 0 ? one_bit : 0;
    if (values_ == Values::sparse && (bits >> 60U & 1U) != 0) return 0;
    std::uint64_t fraction = bits & all;
    if (values_ == Values::dense) fraction = all ^ odd_one;
    if (values_ == Values::sparse) fraction = odd_one;
    const int last_field = 2 * format.max_exponent() + (format.exponent_bits == 4 && fraction != all ? 1 : 0);
    const std::uint64_t field =
        std::clamp(exponent + format.max_exponent() - static_cast<int>(bits >> 61U & 3U), 0, last_field);
    return (bits >> 63U != 0 ? format.sign_bit() : 0) | (field << format.fraction_bits | fraction) << format.padding();
  }

  Instruction instruction_;
  Values values_;
  std::uint64_t next_;
  int a_ = 0;
  int b_ = 0;
};

}  // namespace sanity::kernels
