#include "core/model/finding.hpp"

#include <array>
#include <cmath>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {
namespace {

// In the order of Outcome.
constexpr auto outcome_rules = std::to_array<std::pair<Verdict, Reason>>({
    {Verdict::pass, Reason::none},
    {Verdict::fault, Reason::wrong_result},
    {Verdict::fault, Reason::hung},
    {Verdict::fault, Reason::device_error},
    {Verdict::inconclusive, Reason::checker_error},
    {Verdict::skipped, Reason::not_applicable},
    {Verdict::fault, Reason::not_ready},
});

}  // namespace

bool is_view(const Measurement& measurement) {
  return is_joint(measurement.check) && !measurement.own;
}

std::optional<double> figure_of(const Measurement& measurement) {
  const auto found = measurement.figures.find(std::string(find_check(measurement.check).figure.key));
  const bool usable = measurement.outcome == Outcome::verified && found != measurement.figures.end() &&
                      std::isfinite(found->second) && found->second > 0;
  return usable ? std::optional(found->second) : std::nullopt;
}

Finding from_outcome(const Measurement& measurement) {
  const Figure& figure = find_check(measurement.check).figure;
  const auto [verdict, reason] = outcome_rules.at(static_cast<std::size_t>(measurement.outcome));
  Finding finding{.check = measurement.check,
                  .node = measurement.node,
                  .device = measurement.device.label,
                  .verdict = verdict,
                  .reason = reason,
                  .detail = measurement.detail,
                  .value = figure_of(measurement),
                  .transport = measurement.transport,
                  .drill = measurement.drill,
                  .on_gpu = is_gpu(measurement.device.kind) && !measurement.device.label.empty(),
                  .seed = measurement.seed,
                  .follows = measurement.follows};
  if (finding.value) {
    finding.detail = fmt::format("{} {}", format_figure(*finding.value), figure.unit);
  } else if (verdict == Verdict::pass && !figure.key.empty()) {
    finding.verdict = Verdict::inconclusive;
    finding.reason = Reason::checker_error;
    finding.detail = "no work was measured";
  } else if (reason == Reason::hung && measurement.shared) {
    finding.verdict = Verdict::inconclusive;
    finding.reason = Reason::stalled;
    finding.detail = is_view(measurement) ? "beside other traffic, or another process on its GPUs"
                                          : "while another process used the device";
  }
  return finding;
}

Finding from_symptom(const Measurement& measurement, const Symptom& symptom) {
  return {.check = measurement.check,
          .node = measurement.node,
          .device = symptom.device.empty() ? measurement.device.label : symptom.device,
          .verdict = symptom.verdict,
          .reason = reason_behind(symptom.verdict, symptom.reason),
          .detail = symptom.summary,
          .transport = measurement.transport,
          .drill = measurement.drill,
          .cause = symptom.cause,
          .on_gpu = is_gpu(measurement.device.kind) && !measurement.device.label.empty(),
          .remedy = symptom.remedy};
}

Reason reason_behind(Verdict verdict, Reason if_amiss) {
  if (verdict == Verdict::skipped) return Reason::not_applicable;
  if (verdict == Verdict::inconclusive) return Reason::checker_error;
  return verdict == Verdict::pass ? Reason::none : if_amiss;
}

void fall_short(Finding& finding, const Reference& missed) {
  finding.reason = Reason::slow;
  finding.missed = missed.kind;
  finding.detail += fmt::format(", {} {}", name_of(missed.kind), format_figure(missed.value));
}

std::string format_figure(double value) {
  const int magnitude = value > 0 ? static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(2 - magnitude, 0, 6));
}

}  // namespace sanity::inline core
