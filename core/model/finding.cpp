#include "core/model/finding.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {
namespace {

struct OutcomeRule {
  Verdict verdict;
  std::string_view lead;
};

// In the order of Outcome.
constexpr auto outcome_rules = std::to_array<OutcomeRule>({
    {Verdict::pass, ""},
    {Verdict::fault, "wrong result: "},
    {Verdict::fault, "hung "},
    {Verdict::fault, "failed: "},
    {Verdict::inconclusive, ""},
    {Verdict::skipped, ""},
});

}  // namespace

bool is_view(const Measurement& measurement) {
  return is_joint(measurement.check) && !measurement.own;
}

std::optional<double> figure_of(const Measurement& measurement) {
  const auto found = measurement.figures.find(std::string(find_check(measurement.check).figure));
  const bool usable = measurement.outcome == Outcome::verified && found != measurement.figures.end() &&
                      std::isfinite(found->second) && found->second > 0;
  return usable ? std::optional(found->second) : std::nullopt;
}

Finding from_outcome(const Measurement& measurement) {
  const Check& check = find_check(measurement.check);
  const OutcomeRule& rule = outcome_rules.at(static_cast<std::size_t>(measurement.outcome));
  Finding finding{.check = measurement.check,
                  .node = measurement.node,
                  .device = measurement.device.label,
                  .verdict = rule.verdict,
                  .summary = std::string(rule.lead) + measurement.detail,
                  .value = figure_of(measurement),
                  .drill = measurement.drill,
                  .outcome = measurement.outcome};
  if (finding.value) {
    finding.summary = fmt::format("{} {}", format_figure(*finding.value), check.unit);
  } else if (finding.verdict == Verdict::pass && !check.figure.empty()) {
    finding.verdict = Verdict::inconclusive;
    finding.summary = "no work was measured";
  } else if (measurement.outcome == Outcome::hung && measurement.shared) {
    finding.verdict = Verdict::inconclusive;
    finding.summary = is_view(measurement) ? "stalled beside other traffic, or another process on its GPUs"
                                           : "stalled while another process used the device";
  }
  return finding;
}

Finding from_symptom(const Measurement& measurement, const Symptom& symptom) {
  return {.check = measurement.check,
          .node = measurement.node,
          .device = symptom.device.empty() ? measurement.device.label : symptom.device,
          .verdict = symptom.verdict,
          .summary = symptom.summary,
          .drill = measurement.drill,
          .cause = symptom.cause};
}

std::string format_figure(double value) {
  const int magnitude = value > 0 ? static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(2 - magnitude, 0, 6));
}

}  // namespace sanity::inline core
