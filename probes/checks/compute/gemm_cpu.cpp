#include <cblas.h>

#include <bit>
#include <cstring>

#include <fmt/format.h>

#include "kernels/exact_inputs.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/devices/cpu/processor.hpp"

namespace sanity::probes {
namespace {

using kernels::patterns::Factor;
using kernels::patterns::Inputs;

constexpr auto single_type = kernels::NumberType::fp32;
constexpr auto single_format = kernels::format_of(single_type);
constexpr int size = 384;
constexpr std::size_t elements = std::size_t{size} * size;

// Neighbours on the same core or cache slow some products even in thread time, but seldom all of them.
constexpr GemmPlan cpu_plan{.size = size, .products = 128, .best_of = true};

float as_float(kernels::Scaled number) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(kernels::to_bits(single_format, number)));
}

class BlasMultiplier : public Multiplier {
 public:
  explicit BlasMultiplier(const Probe& probe) : probe_(probe) { openblas_set_num_threads(1); }

  GemmPlan plan() const override { return cpu_plan; }
  std::string workload() const override { return fmt::format("fp32 {}^3, {}", size, openblas_get_config()); }

  ExactTest timed_test(const DrillEffect& effect) override {
    return {.subject = "the timed product",
            .covers = {.types = {"fp32"}},
            .values = values_without_exponents(),
            .elements = elements,
            .run = [this, effect](const ExactRun& run) {
              return run.move == Move::nowhere ? std::optional(multiply_exactly(run, effect)) : std::nullopt;
            }};
  }

  void load_reals(std::uint64_t data) override {
    for (std::size_t index = 0; index < elements; ++index) {
      a_[index] = kernels::patterns::input(Inputs::reals, Factor::a, data + index);
      b_[index] = kernels::patterns::input(Inputs::reals, Factor::b, data + index);
    }
  }

  void start(bool swapped, const DrillEffect& effect) override {
    const double begin = thread_seconds();
    multiply(swapped ? b_ : a_, swapped ? a_ : b_, effect);
    last_.seconds = thread_seconds() - begin;
    last_.digest = digest();
    last_.seconds_with_verifying = thread_seconds() - begin;
  }

  TimedProduct finish() override { return last_; }

 private:
  kernels::Mismatch multiply_exactly(const ExactRun& run, const DrillEffect& effect) {
    probe_.on_device("an exact product");
    const kernels::ExactInputs inputs({single_type, single_type, single_type}, size, run.values, run.data);
    for (int line = 0; line < size; ++line) {
      for (int k = 0; k < size; ++k) {
        a_[line * size + k] = as_float(inputs.left(inputs.row(line), k));
        b_[k * size + line] = as_float(inputs.right(inputs.column(line), k));
      }
    }
    multiply(a_, b_, effect);

    std::vector<std::int64_t> table(std::size_t{kernels::line_patterns} * kernels::line_patterns);
    for (int entry = 0; entry < std::ssize(table); ++entry)
      table[entry] = inputs.dot_product(entry / kernels::line_patterns, entry % kernels::line_patterns);
    kernels::Mismatch mismatch;
    for (; mismatch.checked < elements; ++mismatch.checked) {
      const std::uint64_t row = mismatch.checked / size;
      const std::uint64_t column = mismatch.checked % size;
      const kernels::Comparison comparison{
          single_format, std::bit_cast<std::uint32_t>(c_[mismatch.checked]),
          kernels::ExactInputs::product(inputs.row(row), inputs.column(column), table.data()), inputs.sum_bits()};
      if (comparison.is_right()) continue;
      mismatch.signature += kernels::signature_of(row, column);
      mismatch.gross += comparison.is_gross() ? 1 : 0;
      if (mismatch.wrong++ == 0) comparison.show_in(mismatch, row, column);
    }
    return mismatch;
  }

  void multiply(const std::vector<float>& left, const std::vector<float>& right, const DrillEffect& effect) {
    stall(effect);
    const double begin = thread_seconds();
    for (int repeat = 0; repeat < effect.repeats; ++repeat) {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, left.data(), size, right.data(), size,
                  0, c_.data(), size);
    }
    const double end = begin + effect.stretch * (thread_seconds() - begin);
    while (thread_seconds() < end) {
    }
    corrupt(effect, c_);
  }

  std::uint64_t digest() const {
    std::uint64_t sum = 0;
    for (std::size_t index = 0; index < elements / 2; ++index) {
      std::uint64_t word = 0;
      std::memcpy(&word, &c_[2 * index], sizeof word);
      sum += kernels::patterns::digest_term(word, index);
    }
    return sum;
  }

  const Probe& probe_;
  std::vector<float> a_ = std::vector<float>(elements);
  std::vector<float> b_ = std::vector<float>(elements);
  std::vector<float> c_ = std::vector<float>(elements);
  TimedProduct last_;
};

}  // namespace

std::unique_ptr<Multiplier> make_host_multiplier(const Probe& probe) {
  return std::make_unique<BlasMultiplier>(probe);
}

void check_gemm_on_cpu(Probe& probe) {
  BlasMultiplier multiplier(probe);
  check_gemm(probe, multiplier, 0);
}

}  // namespace sanity::probes
