#pragma once

#include <string>
#include <vector>

#include "core/judge/judge.hpp"

// Measurements as the workers would report them.
namespace sanity {

constexpr const char* h100 = "NVIDIA H100 80GB HBM3";
constexpr const char* unknown_model = "NVIDIA Z1";

inline Measurement gemm_on(const std::string& node, double tflops, const std::string& model = unknown_model) {
  return {.check = "gemm",
          .node = node,
          .device = {.kind = DeviceKind::cuda, .label = "gpu0", .model = model},
          .outcome = Outcome::verified,
          .figures = {{"tflops", tflops}},
          .workload = "bf16 8192",
          .digest = "5eed"};
}

inline Measurement ended(Measurement measurement, Outcome outcome, const std::string& detail = "") {
  measurement.outcome = outcome;
  measurement.detail = detail;
  return measurement;
}

// One like GPU on each of the nodes n1, n2 and so on.
inline Measurements gemms(const std::vector<double>& tflops) {
  Measurements all;
  all.reserve(tflops.size());
  for (const double figure : tflops) all.push_back(gemm_on("n" + std::to_string(all.size() + 1), figure));
  return all;
}

// As in "pass slow pass".
inline std::string verdicts(const Measurements& measurements, const Thresholds& thresholds = {}) {
  std::vector<std::string_view> words;
  for (const Finding& finding : judge(measurements, thresholds)) words.push_back(name_of(finding.verdict));
  return join(words, " ");
}

}  // namespace sanity
