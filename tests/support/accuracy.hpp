#pragma once

#include <algorithm>
#include <random>

#include "base/statistics.hpp"
#include "store/baselines.hpp"
#include "tests/support/measured.hpp"

// Simulated GPUs, put through the real judging code.
namespace sanity {

struct Scenario {
  int gpus = 8;
  bool with_baselines = false;
  double loss = 0;  // of the first GPU's rate, as a fraction
};

struct Detections {
  int drained = 0;  // trials in which the first GPU was slow; with no loss, in which any was
  int flagged = 0;  // at least with a warning
};

// Healthy GPUs lie evenly within 4% of their model's median, and their runs scatter a little more than an H100's do.
inline Detections simulate_checks(const Scenario& scenario, const Thresholds& thresholds, int trials) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the figures must repeat
  std::uniform_real_distribution<double> silicon(0.96 * 790, 1.04 * 790);
  std::normal_distribution<double> noise(1, 0.001);
  Measurements gpus = gemms(std::vector<double>(scenario.gpus));
  std::vector<double> rates(scenario.gpus);
  const auto measure = [&] {
    for (int gpu = 0; gpu < scenario.gpus; ++gpu) gpus[gpu].figures["tflops"] = rates[gpu] * noise(random);
    return gpus;
  };

  Detections detections;
  for (int trial = 0; trial < trials; ++trial) {
    for (int gpu = 0; gpu < scenario.gpus; ++gpu) {
      rates[gpu] = silicon(random);
      if (!scenario.with_baselines) continue;
      std::vector<double> early_runs(5);
      std::ranges::generate(early_runs, [&] { return rates[gpu] * noise(random); });
      gpus[gpu].figures[baseline_figure] = median(early_runs);
    }
    rates[0] *= 1 - scenario.loss;
    Measurements first = measure();
    Findings findings = judge(first, thresholds);
    if (!checks_to_retest(findings).empty()) findings = judge(merge_retest(std::move(first), measure()), thresholds);
    const Verdict verdict = scenario.loss > 0 ? findings.front().verdict : overall(findings);
    detections.drained += is_failure(verdict) ? 1 : 0;
    detections.flagged += verdict != Verdict::pass ? 1 : 0;
  }
  return detections;
}

}  // namespace sanity
