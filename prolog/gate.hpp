#pragma once

#include "core/finding.hpp"
#include "prolog/occasion.hpp"

namespace sanity {

struct GateResult {
  Findings findings;
  bool timed_out = false;
};

// As the job's owner: one step over the allocation, which runs the collectives and compares every device with its
// peers. Prints the summary. Anything but a pass is only an accusation, for root to confirm.
GateResult run_gate(const Occasion& occasion);

// What holds when root cannot be reached: a failure that the owner has seen keeps their own script from running.
bool halts_without_root(const GateResult& result, const Plan& plan);

}  // namespace sanity
