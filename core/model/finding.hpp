// A finding: the verdict on one check of one device or node, with the values that decisions read.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.hpp"
#include "core/model/remedy.hpp"
#include "core/model/verdict.hpp"

namespace sanity::inline core {

enum class ReferenceKind : std::uint8_t { none, floor, peers, baseline, line_rate, expected };
SANITY_NAMES(ReferenceKind, "none", "floor", "peers", "baseline", "line-rate", "expected")
// Where a failure lies when no node answers for it. It is `unconfirmed` if root tried to repeat it and could not.
enum class Blame : std::uint8_t { none, fabric, undecided, unconfirmed };
SANITY_NAMES(Blame, "none", "fabric", "undecided", "unconfirmed")
// Why a low figure or a hang may not be the hardware's doing.
enum class Excuse : std::uint8_t { none, other_process, other_traffic, other_work, no_retest };
SANITY_NAMES(Excuse, "none", "other-process", "other-traffic", "other-work", "no-retest")
enum class MeasuredBy : std::uint8_t { root, user };
SANITY_NAMES(MeasuredBy, "root", "user")

struct Reference {
  ReferenceKind kind = ReferenceKind::none;
  double value = 0;
};

struct Finding {
  std::string check;   // empty when it is about the checks as a whole
  std::string node;    // the node that answers for it; empty when no single node does, and then nothing is drained
  std::string device;  // a label, or empty
  Verdict verdict = Verdict::inconclusive;
  Reason reason = Reason::none;
  std::string detail;           // for people: what follows the reason's word, as in "512 TFLOP/s, peers 716"
  std::optional<double> value;  // in the check's unit
  std::vector<Reference> references;
  ReferenceKind missed = ReferenceKind::none;  // the one that a slow figure fell short of
  Transport transport = Transport::none;
  MeasuredBy measured_by = MeasuredBy::root;
  Excuse excuse = Excuse::none;
  Blame blame = Blame::none;
  std::string place;                  // for people: what precedes the reason's word, as in "switch s2: "
  std::vector<std::string> suspects;  // where no node answers for it: those that a job had better avoid
  std::string drill;
  Cause cause = Cause::none;
  bool on_gpu = false;  // `device` is one GPU, or all of a node's
  // A user reported it, or could have caused it. It may cost the job its try, but it drains nothing and pages nobody.
  bool by_user = false;
  std::optional<Seed> seed;  // with which the check repeats its data
  Follows follows = Follows::unknown;
  Remedy remedy = Remedy::none;

  // One line for people, which no decision reads: "slow 512 TFLOP/s, peers 716". See wording.cpp.
  std::string summary() const;
};

using Findings = std::vector<Finding>;

// One node's view of a joint check, which says little about that node.
bool is_view(const Measurement& measurement);
// The judged figure of a verified measurement.
std::optional<double> figure_of(const Measurement& measurement);
// What a measurement says by itself, before it is compared with anything.
Finding from_outcome(const Measurement& measurement);
Finding from_symptom(const Measurement& measurement, const Symptom& symptom);

// The reason that goes with a rule's verdict.
Reason reason_behind(Verdict verdict, Reason if_amiss = Reason::unhealthy);
// Marks a finding that has a value as slow beside that reference. The verdict is left to the caller.
void fall_short(Finding& finding, const Reference& missed);

// Three significant digits or more, and never an exponent.
std::string format_figure(double value);

// Orders findings by how much they matter. Among faults a wrong result comes first, since only it forbids a resume.
inline std::pair<Verdict, bool> weight_of(const Finding& finding) {
  return {finding.verdict, finding.reason == Reason::wrong_result};
}

inline Verdict overall(const Findings& findings) {
  Verdict worst = Verdict::skipped;
  for (const Finding& finding : findings) worst = std::max(worst, finding.verdict);
  return worst;
}

}  // namespace sanity::inline core
