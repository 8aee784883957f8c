// What an idle retest should look at, node by node: what root could not pin down, and a wrong result that the owner
// saw and root did not. The owner can name only the job's own nodes and checks, and a suspicion costs a node no more
// than a retest.
#pragma once

#include <string>
#include <vector>

#include "core/model/finding.hpp"

namespace sanity::inline core {

Findings suspects_after(const Findings& roots, const Findings& claimed, const std::vector<std::string>& job_nodes);

}  // namespace sanity::inline core
