#pragma once

#include "core/finding.hpp"
#include "prolog/slurm.hpp"

namespace sanity {

// Other work can hold a node's links and cores, even on purpose, so a low figure there only warns. In the middle of a
// job every node counts as busy. A GPU is not excused here: its driver says who else uses it.
void excuse_busy_nodes(Findings& findings, const Slurm& slurm, const Job& job, bool mid_job);

}  // namespace sanity
