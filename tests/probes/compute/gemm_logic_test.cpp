#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <iostream>

#include "probes/checks/compute/gemm.hpp"
#include "probes/checks/compute/gemm_window.hpp"

// Faults that no drill can plant, on a scripted device.
namespace sanity::probes {
namespace {

// Multiplies 1 x 1 matrices.
struct ScriptedMultiplier : Multiplier {
  GemmPlan plan() const override { return {.size = 1, .products = 6, .best_of = best_of}; }
  std::string workload() const override { return "scripted"; }
  ExactTest timed_test(const DrillEffect& effect) override { return next_rotated_test(effect).value(); }
  std::optional<ExactTest> next_rotated_test(const DrillEffect& /*effect*/) override {
    if (tested == exact.size()) return std::nullopt;
    const std::string type = std::to_string(tested);
    return ExactTest{
        "product " + type, {.types = {type}}, all_values(), 1, [mismatch = exact[tested++]](const ExactRun&) {
          return mismatch;
        }};
  }
  void load_reals(std::uint64_t /*data*/) override {}
  void start(bool swapped, const DrillEffect& /*effect*/) override {
    if (started++ < writes) memory = swapped ? 2 : 1;
  }
  TimedProduct finish() override { return {seconds.at((started - 1) % seconds.size()), 1, memory}; }

  std::vector<kernels::Mismatch> exact = {{.checked = 1}};
  std::size_t tested = 0;
  int writes = 10;  // six are timed, and four have the fixed data; products after these leave the memory as it was
  int started = 0;
  bool best_of = false;
  std::vector<double> seconds = std::vector<double>(6, 1);
  std::uint64_t memory = 0;
};

// For a child process, since a probe writes its progress to a fixed descriptor.
[[noreturn]] void print_outcome(ScriptedMultiplier multiplier) {
  dup2(open("/dev/null", O_WRONLY), worker_event_fd);
  const WorkOrder order;
  Probe probe(order, "gemm", {});
  check_gemm(probe, multiplier, 0);
  std::cerr << name_of(probe.result.outcome) << ": " << probe.result.detail;
  if (probe.result.figures.contains("tflops")) std::cerr << 1e12 * probe.result.figures.at("tflops") << " FLOP/s";
  const Coverage& covered = probe.result.covered;
  std::cerr << "; types " << join(covered.types) << "; passed over " << join(covered.passed_over);
  std::_Exit(0);
}

TEST(GemmLogic, AProductThatWasNeverWrittenCannotPass) {
  ScriptedMultiplier multiplier;
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^verified");
  for (multiplier.writes = 0; multiplier.writes < 10; ++multiplier.writes) {
    EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^wrong") << multiplier.writes << " writes";
  }
}

TEST(GemmLogic, AGpusRateIsThatOfTheWindowsMedianProduct) {
  ScriptedMultiplier multiplier;
  multiplier.seconds = {0.002, 0.004, 0.005, 0.004, 0.009, 0.009};
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^verified: 444.4");
}

// A GPU whose first product is cold, and which its power controller slows by a tenth after 30 ms.
std::vector<double> products_of(double seconds) {
  std::vector<double> all{1.2 * seconds};
  for (double elapsed = all.front(); all.size() < gemm_window::products; elapsed += all.back())
    all.push_back(elapsed < 0.030 ? seconds : 1.1 * seconds);
  return all;
}

TEST(GemmWindow, EndsBeforeThePowerControllerStepsInOnFastAndSlowModels) {
  for (const double seconds : {0.0006, 0.0014, 0.004, 0.0075})
    EXPECT_DOUBLE_EQ(gemm_window::median_seconds(products_of(seconds)), seconds);
}

TEST(GemmWindow, AFewStalledProductsDoNotMoveTheFigure) {
  std::vector<double> seconds = products_of(0.0014);
  for (const int stalled : {3, 4, 7}) seconds[stalled] += 0.0013;
  EXPECT_DOUBLE_EQ(gemm_window::median_seconds(seconds), 0.0014);
}

TEST(GemmWindow, ProductsThatAllEndBeforeItOpensStillGiveAFigure) {
  EXPECT_DOUBLE_EQ(gemm_window::median_seconds(std::vector(100, 4e-6)), 4e-6);
}

TEST(GemmLogic, TheFastestProductCountsUnlessTheClockIsTooCoarseToTimeIt) {
  ScriptedMultiplier multiplier;
  multiplier.best_of = true;
  multiplier.seconds = {9, 9, 1, 0.25, 1, 1};
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^verified: 8 FLOP/s");
  multiplier.seconds = {1, 0, 1, 0, 1, 0};
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^verified: 4 FLOP/s");
}

TEST(GemmLogic, ASlowDrillRepeatsTheProductAndIdlesForTheFraction) {
  for (const double slowdown : {1.03, 2.5, 5.0}) {
    const WorkOrder order{.drills = {{.kind = "slow-gemm", .slowdown = slowdown}}};
    Probe probe(order, "gemm", {});
    const DrillEffect effect = GemmDrills(probe, 0, 10).at(0);
    EXPECT_EQ(effect.repeats, static_cast<int>(slowdown));
    EXPECT_DOUBLE_EQ(effect.repeats * effect.stretch, slowdown);
  }
}

TEST(GemmLogic, AComparisonThatNeverRanCannotPass) {
  ScriptedMultiplier multiplier;
  multiplier.exact = {{}};
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^wrong: 0 of the 1 elements");
}

TEST(GemmLogic, ATypeThatCannotBeJudgedGivesItsTurnToTheNext) {
  constexpr kernels::Mismatch right{.checked = 1};
  constexpr kernels::Mismatch rounded_otherwise{.checked = 1, .wrong = 1};
  ScriptedMultiplier multiplier;
  multiplier.exact = {right, rounded_otherwise, right, right};
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^verified.*; types 0, 2; passed over product 1");
  multiplier.exact[2] = {.checked = 1, .wrong = 1, .gross = 1};
  EXPECT_EXIT(print_outcome(multiplier), testing::ExitedWithCode(0), "^wrong: product 2");
}

}  // namespace
}  // namespace sanity::probes
