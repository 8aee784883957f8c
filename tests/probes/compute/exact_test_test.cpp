#include "probes/checks/compute/exact_test.hpp"

#include <gmock/gmock.h>

#include <set>

#include "kernels/number_names.hpp"
#include "probes/checks/compute/rotation.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

using kernels::Mismatch;
using kernels::Values;

constexpr Mismatch all_right{.checked = 4000};
constexpr Mismatch one_wrong{
    .checked = 4000, .wrong = 1, .gross = 1, .signature = 7, .row = 2, .column = 3, .found = 8, .expected = 9};

Measurement tested_with(std::function<std::optional<Mismatch>(const ExactRun&)> kernel) {
  Measurement measurement{.outcome = Outcome::verified};
  const ExactTest test{
      "the tall fp16 product", {.types = {"fp16"}, .shapes = {"tall"}}, all_values(), 4000, std::move(kernel)};
  const bool passed = passes(test, 1, measurement);
  EXPECT_EQ(passed, measurement.outcome == Outcome::verified);
  EXPECT_EQ(passed, !measurement.covered.types.empty());
  return measurement;
}

TEST(ExactTests, APassCoversEveryKindOfValuesWithDataOfItsOwn) {
  std::set<std::uint64_t> data;
  const Measurement found = tested_with([&](const ExactRun& run) {
    data.insert(run.data);
    return all_right;
  });
  EXPECT_EQ(data.size(), 6U);
  EXPECT_THAT(found.covered.values, testing::ElementsAreArray(names(Values())));
  EXPECT_THAT(found.covered.shapes, testing::ElementsAre("tall"));
}

TEST(ExactTests, AComparisonThatDidNotRunCannotPass) {
  EXPECT_EQ(tested_with([](const ExactRun&) { return Mismatch(); }).detail,
            "0 of the 4000 elements of the tall fp16 product were compared");
}

TEST(ExactTests, AWrongResultSaysWhatItFollows) {
  const auto cured_by = [](Move move) {
    return tested_with([move](const ExactRun& run) { return run.move == move ? all_right : one_wrong; });
  };
  EXPECT_EQ(cured_by(Move::to_other_addresses).follows, Follows::address);
  const Measurement in_place = cured_by(Move::to_other_sms);
  EXPECT_EQ(in_place.follows, Follows::sm);
  EXPECT_EQ(in_place.failed_test, "fp16");
  EXPECT_EQ(in_place.detail, "the tall fp16 product, uniform values: element (2, 3) is 8, not 9; it follows an SM");
  EXPECT_EQ(tested_with([](const ExactRun&) { return one_wrong; }).follows, Follows::data);
  int runs = 0;
  const Measurement once = tested_with([&](const ExactRun&) { return ++runs == 4 ? one_wrong : all_right; });
  EXPECT_EQ(once.outcome, Outcome::wrong);
  EXPECT_EQ(once.follows, Follows::intermittent);
}

TEST(ExactTests, AWrongResultStandsWhereTheWorkCannotBeMoved) {
  const Measurement found = tested_with(
      [](const ExactRun& run) { return run.move == Move::nowhere ? std::optional(one_wrong) : std::nullopt; });
  EXPECT_EQ(found.outcome, Outcome::wrong);
  EXPECT_EQ(found.follows, Follows::unknown);
}

TEST(ExactTests, OnlyWhatALibraryCouldDoByDesignIsPassedOver) {
  const auto found = [](Values values, std::uint64_t wrong, std::uint64_t gross, bool on_all_sms = true) {
    return tested_with([=](const ExactRun& run) {
      const bool strikes = run.values == values && (on_all_sms || run.move != Move::to_other_sms);
      return strikes ? Mismatch{.checked = 4000, .wrong = wrong, .gross = gross, .signature = 7} : all_right;
    });
  };
  EXPECT_EQ(found(Values::dense, 900, 0).outcome, Outcome::verified);
  EXPECT_THAT(found(Values::dense, 900, 0).covered.values, testing::Not(testing::Contains("dense")));
  EXPECT_THAT(found(Values::subnormal, 900, 900).covered.passed_over,
              testing::ElementsAre("the tall fp16 product, subnormal values: all SMs miss the exact result alike"));
  EXPECT_EQ(found(Values::dense, 900, 1).outcome, Outcome::wrong);
  EXPECT_EQ(found(Values::dense, 1, 0).outcome, Outcome::wrong);
  EXPECT_EQ(found(Values::dense, 900, 0, false).outcome, Outcome::wrong);
}

TEST(ExactTests, AKernelThatIsNeverExactIsNoPassAndNoFaultEvenWithNoMemoryToSpare) {
  const auto rounds_twice = [](const ExactRun& run) {
    return run.move == Move::to_other_addresses ? std::nullopt : std::optional(Mismatch{.checked = 4000, .wrong = 900});
  };
  EXPECT_THAT([&] { tested_with(rounds_twice); },
              testing::Throws<ProbeFailure>(testing::Field(&ProbeFailure::outcome, Outcome::checker_error)));
}

TEST(Rotation, EightRunsTakeAHopperThroughEveryTypeWhateverTheirSeeds) {
  TypeCounts tested;
  for (Seed seed = 0; seed < 80; ++seed) {
    const std::string due(name_of(plan_rotation(seed * seed % 7, 90, tested).front().type));
    ASSERT_EQ(tested[due]++, seed / 8) << due;
  }
  EXPECT_EQ(tested.size(), 8U);
}

TEST(Rotation, AGpuIsNotHeldUpByATypeThatItLacks) {
  const auto products =
      plan_rotation(1, 80, {{"tf32", 5}, {"fp16", 5}, {"bf16", 5}, {"int8", 4}, {"fp32", 5}, {"fp64", 5}});
  EXPECT_EQ(products.size(), 6U);
  EXPECT_EQ(products.front().type, kernels::NumberType::int8);
}

TEST(Rotation, TheSeedAloneChoosesEachTypesProduct) {
  const auto products_of = [](Seed seed, const TypeCounts& tested) {
    std::set<std::tuple<kernels::NumberType, std::string_view, int, bool, bool>> found;
    for (const RotatedProduct& product : plan_rotation(seed, 90, tested)) {
      const RotatedShape& shape = product.shape;
      EXPECT_LE(
          shape.stacked * std::max({shape.rows * shape.columns, shape.rows * shape.depth, shape.depth * shape.columns}),
          most_rotated_elements);
      found.emplace(product.type, shape.name, product.algorithm, product.left_transposed, product.right_transposed);
    }
    return found;
  };
  EXPECT_EQ(products_of(3, {}), products_of(3, {{"fp16", 9}, {"tf32", 2}}));
  auto all = products_of(0, {});
  std::set<kernels::NumberType> first;
  for (Seed seed = 1; seed < 1000; ++seed) {
    all.merge(products_of(seed, {}));
    first.insert(plan_rotation(seed, 90, {}).front().type);
  }
  // Five shapes and four algorithms; the five wider types have four layouts.
  EXPECT_EQ(all.size(), 5U * 4 * (3 + 5 * 4));
  EXPECT_EQ(first.size(), 8U);
}

}  // namespace
}  // namespace sanity::probes
