#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/verdict.hpp"

namespace sanity {

struct Reference {
  std::string kind;  // "floor" or "peers"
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
};

using Findings = std::vector<Finding>;

inline Verdict overall(const Findings& findings) {
  Verdict worst = Verdict::skipped;
  for (const Finding& finding : findings) worst = std::max(worst, finding.verdict);
  return worst;
}

}  // namespace sanity
