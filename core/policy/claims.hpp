// How far a finding counts when a user reported it, or could have caused it.
#pragma once

#include <string>
#include <vector>

#include "core/model/finding.hpp"
#include "core/policy/plan.hpp"

namespace sanity::inline core {

// What the owner's gate reports, cut down to the job's own checks and nodes, to printable text and to valid seeds.
Findings as_claims(Findings reported, const Plan& plan, const std::vector<std::string>& job_nodes);

// The claims that stand beside root's findings: those of checks that root never runs, and failures that root tried to
// repeat and could not. They name no node to drain, so whoever forges one fails their own job alone.
Findings standing_claims(const Findings& claims, const Findings& roots);

// Whether other work on a node's links or cores could have caused it. A GPU's driver says itself who else uses it.
bool load_can_cause(const Finding& finding);

// The failure still stops the job, but its node is only a suspect, for the idle sweep to retest.
void make_suspect(Finding& finding);

// For checks that a user could have kept from finishing.
void mark_inconclusive_by_user(Findings& findings);

}  // namespace sanity::inline core
