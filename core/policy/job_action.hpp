// Sets what becomes of the job, the nodes that it is to avoid, and why. The decision's drains are already chosen.
#pragma once

#include "core/policy/decision.hpp"

namespace sanity::inline core {

void choose_action(Decision& decision, const Findings& failures, const Plan& plan, const JobStanding& job);

}  // namespace sanity::inline core
