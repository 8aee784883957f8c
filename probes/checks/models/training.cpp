#include "probes/checks/models/training.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernels/patterns.hpp"

namespace sanity::probes {

std::optional<Waypoint> Replayed::first_difference() const {
  const auto here = std::ranges::mismatch(first.trail, replay.trail).in1;
  return here == first.trail.end() ? std::nullopt : std::optional(*here);
}

std::vector<double> Replayed::losses() const {
  std::vector<double> found(first.steps.size());
  std::ranges::transform(first.steps, found.begin(), &StepRecord::loss);
  return found;
}

void note_times(Measurement& measurement, const Replayed& runs) {
  std::vector<StepRecord> steps = runs.replay.steps;
  std::ranges::sort(steps, {}, &StepRecord::seconds);
  const StepRecord& median = steps.at((steps.size() - 1) / 2);
  measurement.figures["step_ms"] = 1e3 * median.seconds;
  measurement.figures["waiting_ms"] = 1e3 * median.waiting_seconds;
  measurement.figures["computing_ms"] = 1e3 * (median.seconds - median.waiting_seconds);
}

void conclude_losses(Measurement& measurement, const std::vector<double>& losses) {
  measurement.outcome = Outcome::wrong;
  for (std::size_t step = 0; step < losses.size(); ++step) {
    if (!std::isfinite(losses[step])) {
      measurement.detail = fmt::format("the loss of step {} is not finite", step + 1);
      return;
    }
    measurement.figures[fmt::format("loss_{}", step + 1)] = losses[step];
  }
  constexpr std::size_t most_listed = 8;
  const std::string course = losses.size() <= most_listed
                                 ? fmt::format("{:.4g}", fmt::join(losses, ", "))
                                 : fmt::format("{:.4g} to {:.4g}", losses.front(), losses.back());
  // Not the last: a healthy optimiser overshoots now and then.
  if (std::ranges::min(losses) >= losses.front()) {
    measurement.detail = "the loss did not fall: " + course;
    return;
  }
  measurement.outcome = Outcome::verified;
  measurement.detail =
      fmt::format("loss {} in {} steps of {:.0f} ms", course, losses.size(), measurement.figures.at("step_ms"));
  if (const double waiting = measurement.figures.at("waiting_ms"); waiting > 0)
    measurement.detail += fmt::format(", {:.0f} of them waiting", waiting);
}

bool blame_own_difference(Measurement& measurement, const Replayed& runs) {
  const auto difference = runs.first_difference();
  if (!difference || difference->provenance < Provenance::computed) return false;
  measurement.outcome = Outcome::wrong;
  measurement.detail = fmt::format("step {} gave other bits when replayed", difference->step);
  return true;
}

void conclude_alone(Measurement& measurement, const Replayed& runs, double flops_per_step) {
  note_times(measurement, runs);
  conclude_losses(measurement, runs.losses());
  blame_own_difference(measurement, runs);
  // A busy host can hold up any one step, and a slow GPU is slow in all.
  const StepRecord fastest = std::ranges::min(runs.replay.steps, {}, &StepRecord::seconds);
  measurement.figures["queueing_ms"] = 1e3 * fastest.queueing_seconds;
  measurement.figures["tflops"] = flops_per_step / fastest.seconds / 1e12;
  // A host that is slow throughout keeps the GPU waiting for work.
  measurement.unconfirmed = fastest.queueing_seconds > 0.8 * fastest.seconds;
  std::uint64_t digest = 0;
  for (const Waypoint& waypoint : runs.first.trail) digest = kernels::patterns::noise(digest, waypoint.digest);
  measurement.digest = fmt::format("{:016x}", digest);
}

}  // namespace sanity::probes
