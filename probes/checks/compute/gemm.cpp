#include "probes/checks/compute/gemm.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include "probes/checks/compute/fault_models.hpp"
#include "probes/checks/compute/gemm_window.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

// Every GPU's history has a digest of these data, so they must never change under the same workload.
constexpr std::uint64_t fixed_data = 0;

// A·B and B·A alternate, so what a product failed to write differs from what it should have written.
std::optional<std::string> repeat_error(const std::vector<TimedProduct>& done) {
  const std::size_t last = done.size() - 1;
  if (last == 1 && done[1].digest == done[0].digest) return "two different products gave the same bits";
  if (last < 2 || done[last].digest == done[last - 2].digest) return std::nullopt;
  return fmt::format("products {} and {} of the same inputs differ", last - 1, last + 1);
}

// Each product is made twice, or a single slip would become the digest that the device is known by.
bool note_fixed_digest(Probe& probe, Multiplier& multiplier, const DrillEffect& effect) {
  multiplier.load_reals(fixed_data);
  std::vector<TimedProduct> done;
  while (done.size() < 4) {
    probe.on_device("a product of the fixed data");
    multiplier.start(done.size() % 2 == 1, effect);
    done.push_back(multiplier.finish());
    if (const auto error = repeat_error(done)) {
      note_unrepeated(probe.result, "with the fixed data, " + *error);
      return false;
    }
  }
  probe.result.digest = digest_text(done[0].digest, done[1].digest);
  return true;
}

// A virtual machine's clock can be so coarse that a product seems to take no time. The mean is right even then.
double least_seconds(const std::vector<double>& seconds) {
  const double fastest = std::ranges::min(seconds);
  return fastest > 0 ? fastest : mean(seconds);
}

double tflops(const GemmPlan& plan, const std::vector<TimedProduct>& done, double TimedProduct::* time) {
  std::vector<double> seconds(plan.products);
  std::ranges::transform(std::span(done).first(plan.products), seconds.begin(), time);
  return 2 * std::pow(plan.size, 3) / (plan.best_of ? least_seconds(seconds) : gemm_window::median_seconds(seconds)) /
         1e12;
}

}  // namespace

GemmDrills::GemmDrills(Probe& probe, int position, int products) {
  always_.fault = take_fault_model(probe, position);
  if (const auto slow = probe.take_drill("slow-gemm", position)) {
    always_.repeats = std::max(1, static_cast<int>(slow->slowdown));
    always_.stretch = slow->slowdown / always_.repeats;
  }
  if (const auto biased = probe.take_drill("biased-gemm", position)) {
    // Below the sign bit of every element type, since minus zero is no wrong answer.
    always_.flip = seeded_flip(biased->seed, 15);
  }
  if (const auto wrong = probe.take_drill("wrong-gemm", position)) {
    flipped_ = seeded_victim(wrong->seed, products);
    flip_ = seeded_flip(wrong->seed, 32);
  }
  if (const auto hang = probe.take_drill("hang-gemm", position)) {
    stalled_ = seeded_victim(hang->seed, products);
    stall_seconds_ = probe.stall_seconds();
  }
}

DrillEffect GemmDrills::at(std::int64_t product) const {
  DrillEffect effect = always_;
  if (product == flipped_) effect.flip = flip_;
  if (product == stalled_) effect.stall_seconds = stall_seconds_;
  return effect;
}

std::string digest_text(std::uint64_t first, std::uint64_t swapped) {
  return fmt::format("{:016x}{:016x}", first, swapped);
}

std::vector<ExactTest> prove_kernels(Probe& probe, Multiplier& multiplier, Rotate rotate, const DrillEffect& effect) {
  // By its name, so that a test has the same data whichever others run beside it.
  const auto is_exact = [&](const ExactTest& test) {
    return passes(test, data_of(probe.take_seed(), kernels::patterns::seed_from(test.subject)), probe.result);
  };
  std::vector proved{multiplier.timed_test(effect)};
  if (!is_exact(proved.front())) return {};
  while (rotate == Rotate::all_types || proved.size() == 1) {
    try {
      auto test = multiplier.next_rotated_test(effect);
      if (!test) break;
      if (!is_exact(*test)) return {};
      proved.push_back(std::move(*test));
    } catch (const ProbeFailure& failure) {
      // A type that the library lacks on this GPU must not stop the check there for good.
      if (failure.outcome != Outcome::checker_error) throw;
      probe.result.covered.passed_over.emplace_back(failure.what());
    }
  }
  return note_fixed_digest(probe, multiplier, effect) ? proved : std::vector<ExactTest>();
}

void check_gemm(Probe& probe, Multiplier& multiplier, int position, const Starter& starter) {
  const GemmPlan plan = multiplier.plan();
  const int products = plan.products + static_cast<int>(probe.setting("gemm.extra-products", 0));
  const GemmDrills drills(probe, position, products);
  probe.result.workload = multiplier.workload();

  multiplier.load_reals(data_of(probe.take_seed(), 0));
  int started = 0;
  const auto fill_queue = [&](int next) {
    probe.on_device(fmt::format("product {}", next + 1));
    for (; started < std::min(products, next + plan.queue); ++started) {
      multiplier.start(started % 2 == 1, drills.at(started));
    }
  };
  starter([&] { fill_queue(0); });
  std::vector<TimedProduct> done;
  for (int next = 0; next < products; ++next) {
    fill_queue(next);
    done.push_back(multiplier.finish());
    if (auto error = repeat_error(done)) {
      note_unrepeated(probe.result, *error);
      return;
    }
  }
  // The run that a seed is to repeat may have had any of the types.
  const Rotate rotate = probe.repeats_a_run() ? Rotate::all_types : Rotate::one_type;
  if (prove_kernels(probe, multiplier, rotate, drills.always()).empty()) return;

  probe.result.seeded_digest = digest_text(done[0].digest, done[1].digest);
  probe.result.figures = {{"tflops", tflops(plan, done, &TimedProduct::seconds)},
                          {"tflops_with_verifying", tflops(plan, done, &TimedProduct::seconds_with_verifying)},
                          {"products", products}};
  probe.verified();
}

}  // namespace sanity::probes
