#include "kernels/exact_inputs.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <set>

#include "kernels/number_names.hpp"
#include "kernels/operands.hpp"
#include "probes/checks/compute/exact_test.hpp"
#include "probes/checks/compute/fault_models.hpp"
#include "probes/checks/compute/instruction_vote.hpp"
#include "probes/checks/compute/rotation.hpp"

namespace sanity::kernels {
namespace {

double value_of(Scaled number) {
  return std::ldexp(static_cast<double>(number.whole), number.exponent);
}

TEST(NumberFormats, RoundAsTheProcessorDoes) {
  std::mt19937_64 chance(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 20'000; ++trial) {
    const Scaled number{static_cast<std::int64_t>(chance()) >> (12 + chance() % 50),
                        static_cast<int>(chance() % 230) - 160};
    const auto single = static_cast<float>(value_of(number));
    const std::uint64_t bits = to_bits(format_of(NumberType::fp32), number);
    ASSERT_EQ(bits, std::bit_cast<std::uint32_t>(single)) << number.whole << " " << number.exponent;
    ASSERT_EQ(from_bits(format_of(NumberType::fp32), bits), single);
    ASSERT_EQ(to_bits(format_of(NumberType::fp64), number), std::bit_cast<std::uint64_t>(value_of(number)));
  }
}

TEST(NumberFormats, HaveTheirPublishedEncodings) {
  EXPECT_EQ(to_bits(format_of(NumberType::bf16), {-3, -1}), 0xbfc0U);
  EXPECT_EQ(to_bits(format_of(NumberType::bf16), {257}), 0x4380U);
  EXPECT_EQ(to_bits(format_of(NumberType::bf16), {259}), 0x4382U);
  EXPECT_EQ(to_bits(format_of(NumberType::fp16), {65504}), 0x7bffU);
  EXPECT_EQ(to_bits(format_of(NumberType::fp16), {1, -24}), 0x0001U);
  EXPECT_EQ(to_bits(format_of(NumberType::tf32), {1025, -10}), 0x3f802000U);
  EXPECT_EQ(to_bits(format_of(NumberType::fp8_e4m3), {240}), 0x77U);
  EXPECT_EQ(to_bits(format_of(NumberType::fp8_e4m3), {1, -9}), 0x01U);
  EXPECT_EQ(to_bits(format_of(NumberType::fp8_e5m2), {57344}), 0x7bU);
  EXPECT_EQ(from_bits(format_of(NumberType::int8), to_bits(format_of(NumberType::int8), {-127})), -127);
}

// It adds up in doubles, which hold every sum of these exactly, and in the worst order for any narrower accumulator.
void expect_exact(ProductTypes types, int depth, Values values, std::uint64_t data) {
  const ExactInputs inputs(types, depth, values, data);
  const FactorLine row = inputs.row(data);
  const FactorLine column = inputs.column(data);
  double sum = 0;
  double sizes = 0;
  for (int k = 0; k < depth; ++k) {
    const double left = from_bits(format_of(types.left), to_bits(format_of(types.left), inputs.left(row, k)));
    const double right = from_bits(format_of(types.right), to_bits(format_of(types.right), inputs.right(column, k)));
    ASSERT_EQ(left, value_of(inputs.left(row, k)));
    ASSERT_EQ(right, value_of(inputs.right(column, k)));
    sum += left * right;
    sizes += std::abs(left * right);
  }
  std::vector<std::int64_t> table(std::size_t{line_patterns} * line_patterns);
  table[row.pattern * line_patterns + column.pattern] = inputs.dot_product(row.pattern, column.pattern);
  const Scaled expected = ExactInputs::product(row, column, table.data());
  EXPECT_EQ(sum, value_of(expected));
  EXPECT_LT(sizes, std::ldexp(1, expected.exponent + inputs.sum_bits()));
  EXPECT_LT(inputs.sum_bits(),
            types.left <= NumberType::fp8_e5m2 ? 14 : format_of(accumulator_of(types.left)).precision());
  const NumberFormat product = format_of(types.product);
  if (product.is_integer()) return;
  EXPECT_LE(expected.exponent + inputs.sum_bits(), product.max_exponent());
  EXPECT_GE(expected.exponent, product.min_exponent() - product.fraction_bits);
}

TEST(ExactInputs, EveryTypeAndKindOfValuesIsStoredAndSummedWithoutRounding) {
  for (const probes::RotatedProduct& rotated : probes::plan_rotation(0, 90, {})) {
    for (const Values values :
         rotated.type == NumberType::int8 ? probes::values_without_exponents() : probes::all_values()) {
      for (const int depth : {64, 1136, 16384}) {
        SCOPED_TRACE(std::string(name_of(rotated.type)) + " " + std::string(name_of(values)));
        for (std::uint64_t data = 0; data < 4; ++data) expect_exact(rotated.types, depth, values, data);
      }
    }
  }
}

TEST(ExactInputs, ABlendedProductNeedsNoRoundingAtAll) {
  for (const Values values : probes::values_without_exponents()) {
    const ExactInputs inputs({NumberType::bf16, NumberType::bf16, NumberType::bf16}, 8192, values, 5, true);
    for (int line = 0; line < 1000; ++line)
      ASSERT_LE((1 << inputs.sum_bits()) + std::abs(inputs.addend(line)) + std::abs(inputs.bias(line)), 256);
  }
}

TEST(ExactInputs, WideAndSubnormalOperandsTogetherHaveEveryExponent) {
  for (const NumberType type : {NumberType::fp8_e5m2, NumberType::fp16, NumberType::bf16, NumberType::fp32}) {
    const NumberFormat format = format_of(type);
    std::set<int> fields;
    for (const Values values : {Values::wide_operands, Values::subnormal}) {
      const ExactInputs inputs({type, type, NumberType::fp32}, 8192, values, 1);
      for (int k = 0; k < 8192; ++k) {
        for (const Scaled number : {inputs.left(inputs.row(k), k), inputs.right(inputs.column(k), k)}) {
          if (number.whole != 0) fields.insert(format.exponent_field_of(to_bits(format, number)));
        }
      }
    }
    EXPECT_EQ(std::ssize(fields), 2 * format.max_exponent() + 1) << name_of(type);
  }
}

TEST(Operands, AreFiniteAndHaveEveryExponent) {
  for (const Instruction instruction : probes::tested_instructions()) {
    if (instruction.opcode == Opcode::cvt || instruction.operand().is_integer()) continue;
    const NumberFormat format = instruction.operand();
    std::set<int> fields;
    for (int round = 0; round < 40 * format.max_exponent() + 600; ++round) {
      Operands operands(instruction, round % 6 == 0 ? Values::dense : Values::wide_operands, round, 0);
      fields.insert(format.exponent_field_of(operands.a()));
    }
    const int last = 2 * format.max_exponent() + (instruction.type == NumberType::fp8_e4m3 ? 1 : 0);
    EXPECT_EQ(*fields.rbegin(), last) << describe(instruction);
    EXPECT_EQ(std::ssize(fields), last + 1) << describe(instruction);
  }
}

TEST(FaultModels, FireOnlyForTheirValuesAndAtTheirRate) {
  EXPECT_GE(probes::fault_models().size(), 40U);
  const PlantedFault fault{
      .active = true,
      .model = {FaultSite::fma, NumberType::fp32, {Subject::operand, Trigger::subnormal}, {.stuck_high = 4}, 1000}};
  const Instruction instruction{Opcode::fma, NumberType::fp32};
  int struck = 0;
  for (int operation = 0; operation < 200'000; ++operation) {
    const std::uint64_t dice = patterns::noise(1, operation);
    struck += fault.strike(instruction, 0x00000001, 3, dice) == 7 ? 1 : 0;
    ASSERT_EQ(fault.strike(instruction, 0x00800001, 3, dice), 3U);
  }
  EXPECT_NEAR(struck, 200, 45);
  EXPECT_TRUE(fault.model.lies_in(instruction));
  EXPECT_FALSE(fault.model.lies_in({Opcode::fma, NumberType::fp64}));
  EXPECT_FALSE(fault.model.lies_in({Opcode::special, NumberType::fp32}));
}

}  // namespace
}  // namespace sanity::kernels
