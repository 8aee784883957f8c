#include <fmt/format.h>

#include "core/judge/assess.hpp"

namespace sanity::inline core {

Assessment assess_burn(const Measurement& measurement, const RuleContext& /*context*/) {
  const auto value = [&](const char* name) {
    return measurement.figures.contains(name) ? measurement.figures.at(name) : 0;
  };
  std::vector<Symptom> symptoms;
  if (const double errors = value("ecc_uncorrected"); errors > 0) {
    symptoms.push_back({.verdict = Verdict::fault, .summary = fmt::format("{:.0f} uncorrected ECC errors", errors)});
  }
  // A slowdown flickers on at a change of power state.
  const double slowdown = value("slowdown_percent");
  if (slowdown >= 10 && slowdown / 100 * value("burn_seconds") >= 3) {
    symptoms.push_back({.verdict = Verdict::fault,
                        .summary = fmt::format("hardware slowdown for {:.0f}% of the burn, at up to {:.0f} C", slowdown,
                                               value("peak_celsius")),
                        .reason = Reason::hardware_slowdown});
  } else if (measurement.figures.contains("seconds_to_throttle")) {
    symptoms.push_back({.summary = fmt::format("throttled for heat after {:.0f} s, at up to {:.0f} C",
                                               value("seconds_to_throttle"), value("peak_celsius"))});
  }
  if (const double errors = value("ecc_corrected"); errors >= 10'000 && errors >= 100 * value("burn_seconds")) {
    symptoms.push_back(
        {.verdict = Verdict::fault, .summary = fmt::format("ECC storm, {:.0f} corrected errors", errors)});
  } else if (errors >= 1000) {
    symptoms.push_back({.summary = fmt::format("{:.0f} corrected ECC errors", errors)});
  }
  return {.symptoms = std::move(symptoms)};
}

}  // namespace sanity::inline core
