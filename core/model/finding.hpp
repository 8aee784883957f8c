#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.hpp"
#include "core/model/verdict.hpp"

namespace sanity::inline core {

struct Reference {
  std::string kind;  // "floor", "peers" or "line-rate"
  double value = 0;
};

struct Finding {
  std::string check;   // empty when it is about the checks as a whole
  std::string node;    // the node that answers for it; empty when no single node does, and then nothing is drained
  std::string device;  // a label, or empty
  Verdict verdict = Verdict::inconclusive;
  std::string summary;          // leads with what matters: "slow 512 TFLOP/s, peers 716"
  std::optional<double> value;  // in the check's unit
  std::vector<Reference> references;
  std::string drill;
  Cause cause = Cause::none;
  std::vector<std::string> suspects;    // where no node answers for it: those that a job had better avoid
  Outcome outcome = Outcome::verified;  // of the measurement behind it
  // A user reported it, or could have caused it. It may cost the job its try, but it drains nothing and pages nobody.
  bool by_user = false;
};

using Findings = std::vector<Finding>;

// One node's view of a joint check, which says little about that node.
bool is_view(const Measurement& measurement);
// The judged figure of a verified measurement.
std::optional<double> figure_of(const Measurement& measurement);
// What a measurement says by itself, before it is compared with anything.
Finding from_outcome(const Measurement& measurement);
Finding from_symptom(const Measurement& measurement, const Symptom& symptom);

// Three significant digits or more, and never an exponent.
std::string format_figure(double value);

inline Verdict overall(const Findings& findings) {
  Verdict worst = Verdict::skipped;
  for (const Finding& finding : findings) worst = std::max(worst, finding.verdict);
  return worst;
}

}  // namespace sanity::inline core
