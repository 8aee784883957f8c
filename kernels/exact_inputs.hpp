// Factors whose product is exact in any order of summation, and is known for every element without multiplying them.
//
// Each row of the left factor is one of a few rows of whole numbers, times a sign and a power of two; so is each column
// of the right one. A small table of integer dot products therefore gives the whole product.
#pragma once

#include "kernels/number_formats.hpp"
#include "kernels/patterns.hpp"

namespace sanity::kernels {

constexpr int line_patterns = 64;

struct ProductTypes {
  NumberType left;
  NumberType right;
  NumberType product;
};

struct ExponentRange {
  int least = 0;
  int most = 0;

  constexpr int pick(std::uint64_t bits) const {
    return least + static_cast<int>(((bits >> 32U) * static_cast<std::uint64_t>(most - least + 1)) >> 32U);
  }
};

// A row of the left factor, or a column of the right one.
struct FactorLine {
  int pattern;
  int sign;
  int exponent;
};

class ExactInputs {
 public:
  // A product that is `blended` has an addend or a bias. Its sums need no rounding, since a kernel may round before it
  // adds those; and its values must be of a kind that has no exponents.
  ExactInputs(ProductTypes types, int depth, Values values, std::uint64_t stream, bool blended = false)
      : stream_(stream), values_(values), depth_(depth) {
    const NumberFormat left = format_of(types.left);
    const NumberFormat right = format_of(types.right);
    const NumberFormat product = format_of(types.product);
    // Hopper's tensor cores keep only 14 bits of a sum of FP8 products.
    int room = left.bits == 8 && !left.is_integer() ? 12 : format_of(accumulator_of(types.left)).precision() - 1;
    if (blended) room = std::min(room, product.precision() - 1);
    choose_bits(left, right, room);
    if (!left.is_integer()) choose_exponents(left, right, product);
  }

  // Lines are numbered on through a stack of products.
  constexpr FactorLine row(std::uint64_t number) const { return line(patterns::noise(stream_, number), rows_); }
  constexpr FactorLine column(std::uint64_t number) const {
    return line(patterns::noise(stream_ + 1, number), columns_);
  }

  constexpr Scaled left(FactorLine row, int k) const {
    return {row.sign * left_whole(row.pattern, k), row.exponent + inner_exponent(k)};
  }
  constexpr Scaled right(FactorLine column, int k) const {
    return {column.sign * right_whole(column.pattern, k), column.exponent - inner_exponent(k)};
  }
  constexpr std::int64_t addend(std::uint64_t element) const { return whole(patterns::noise(stream_ + 2, element), 6); }
  constexpr std::int64_t bias(int column) const { return whole(patterns::noise(stream_ + 3, column), 6); }

  // An entry of the table, or the part of it that has every `step`th term from `first` on.
  constexpr std::int64_t dot_product(int row_pattern, int column_pattern, int first = 0, int step = 1) const {
    std::int64_t sum = 0;
    for (int k = first; k < depth_; k += step) {
      if (const std::int64_t factor = right_whole(column_pattern, k)) sum += left_whole(row_pattern, k) * factor;
    }
    return sum;
  }
  static constexpr Scaled product(FactorLine row, FactorLine column, const std::int64_t* table) {
    return {table[row.pattern * line_patterns + column.pattern] * row.sign * column.sign,
            row.exponent + column.exponent};
  }

  // No sum of an element's terms has more.
  constexpr int sum_bits() const { return sum_bits_; }

 private:
  // The wider the factors' digits, the fewer terms of a sum may differ from zero.
  void choose_bits(NumberFormat left, NumberFormat right, int room) {
    constexpr int few_terms_bits = 4;
    const int depth_bits = bit_length(depth_ - 1);
    const auto share = [&](NumberFormat wide, NumberFormat narrow, int& wide_bits, int& narrow_bits) {
      wide_bits = std::min(wide.precision(), room - few_terms_bits - 1);
      narrow_bits = std::min(narrow.precision(), room - few_terms_bits - wide_bits);
    };
    left_bits_ = std::clamp((room - depth_bits) / 2, 2, left.precision());
    right_bits_ = std::clamp((room - depth_bits) / 2, 2, right.precision());
    if (values_ == Values::dense && stream_ % 2 == 0) share(left, right, left_bits_, right_bits_);
    if (values_ == Values::dense && stream_ % 2 == 1) share(right, left, right_bits_, left_bits_);
    if (values_ == Values::wide_results) left_bits_ = right_bits_ = 2;
    if (values_ == Values::subnormal) {
      left_bits_ = std::clamp(left.fraction_bits - 2, 2, room - few_terms_bits - 1);
      right_bits_ = 1;
    }
    // Small sums leave the exponents their range.
    const bool few_terms = values_ == Values::wide_results || values_ == Values::subnormal;
    const int terms_bits = std::min(depth_bits, few_terms ? few_terms_bits : room - left_bits_ - right_bits_);
    gap_bits_ = depth_bits - terms_bits;
    sum_bits_ = left_bits_ + right_bits_ + terms_bits;
  }

  void choose_exponents(NumberFormat left, NumberFormat right, NumberFormat product) {
    const ExponentRange lefts{left.min_exponent(), left.max_exponent() - left_bits_ + 1};
    const ExponentRange rights{right.min_exponent(), right.max_exponent() - right_bits_ + 1};
    const ExponentRange products{product.min_exponent(), product.max_exponent() - sum_bits_};
    const int usual = std::min(0, products.most);
    rows_ = {usual / 2, usual / 2};
    columns_ = {usual - usual / 2, usual - usual / 2};
    if (values_ == Values::wide_operands) {
      // The digits take up exponents at the top alone, so the two factors' ranges mirror each other about this one.
      rows_.least = rows_.most = rows_.least - (left_bits_ - 2);
      inner_ = {std::max(lefts.least - rows_.least, columns_.least - rights.most),
                std::min(lefts.most - rows_.least, columns_.least - rights.least)};
    } else if (values_ == Values::wide_results) {
      rows_ = {std::max(lefts.least, products.least / 2), std::min(lefts.most, products.most / 2)};
      columns_ = {std::max(rights.least, products.least / 2), std::min(rights.most, products.most / 2)};
    } else if (values_ == Values::subnormal) {
      rows_.least = rows_.most = left.min_exponent() - left.fraction_bits;
      columns_ = {0, std::min(rights.most, 8)};
    }
  }

  static constexpr FactorLine line(std::uint64_t bits, ExponentRange exponents) {
    return {static_cast<int>(bits % line_patterns), (bits & 0x100U) != 0 ? -1 : 1, exponents.pick(bits)};
  }

  constexpr int inner_exponent(int k) const {
    return inner_.least == inner_.most ? 0 : inner_.pick(patterns::noise(stream_ + 4, k));
  }

  // Below 2^count in size.
  constexpr std::int64_t whole(std::uint64_t bits, int count) const {
    const std::uint64_t one_bit = std::uint64_t{1} << (((bits >> 48U & 0xffU) * count) >> 8U);
    const bool seldom = (bits >> 56U & 3U) == 0;
    std::uint64_t size = bits & low_bits(count);
    if (values_ == Values::dense) size = low_bits(count) ^ (seldom ? one_bit : 0);
    if (values_ == Values::sparse) size = seldom ? one_bit : 0;
    return (bits >> 63U != 0 ? -1 : 1) * static_cast<std::int64_t>(size);
  }

  static constexpr std::uint64_t place(int pattern, int k) { return static_cast<std::uint64_t>(pattern) << 32U | k; }

  constexpr std::int64_t left_whole(int pattern, int k) const {
    return whole(patterns::noise(stream_ + 5, place(pattern, k)), left_bits_);
  }

  // Of each 2^gap_bits_ terms, one is kept.
  constexpr std::int64_t right_whole(int pattern, int k) const {
    const std::uint64_t group = place(pattern, k >> gap_bits_);
    if (gap_bits_ > 0 && ((patterns::noise(stream_ + 6, group) ^ k) & low_bits(gap_bits_)) != 0) return 0;
    return whole(patterns::noise(stream_ + 7, group), right_bits_);
  }

  std::uint64_t stream_;
  Values values_;
  int depth_;
  int left_bits_ = 0;
  int right_bits_ = 0;
  int gap_bits_ = 0;
  int sum_bits_ = 0;
  ExponentRange rows_;
  ExponentRange columns_;
  ExponentRange inner_;  // multiplies a column of the left factor, and divides that row of the right one
};

}  // namespace sanity::kernels
