#include "probes/checks/compute/gemm.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/core.h>

#include "probes/checks/compute/fault_models.hpp"
#include "probes/checks/compute/gemm_window.hpp"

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

bool proves_itself(Probe& probe, Multiplier& multiplier, std::span<const ExactTest> tests, const DrillEffect& effect) {
  bool judged = true;
  const std::uint64_t data = data_of(probe.take_seed(), 1);
  for (const ExactTest& test : tests) {
    // By its name, so that a test has the same data whichever others run beside it.
    if (passes(test, data + kernels::patterns::seed_from(test.subject), probe.result)) continue;
    if (probe.result.outcome == Outcome::wrong) return false;
    // A later one may still find a fault.
    judged = false;
  }
  if (!judged) return false;
  multiplier.load_reals(fixed_data);
  // Twice, or a single slip would become the digest that the device is known by.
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
  if (!proves_itself(probe, multiplier, multiplier.exact_tests(drills.always()), drills.always())) return;

  probe.result.seeded_digest = digest_text(done[0].digest, done[1].digest);
  probe.result.figures = {{"tflops", tflops(plan, done, &TimedProduct::seconds)},
                          {"tflops_with_verifying", tflops(plan, done, &TimedProduct::seconds_with_verifying)},
                          {"products", products}};
  probe.verified();
}

}  // namespace sanity::probes
