// Other work can hold a node's links and cores, even on purpose. Beside it a low figure only warns, and a collective
// that hangs makes the node no more than a suspect. In the middle of a job every node counts as busy.
#pragma once

#include "core/model/finding.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

void excuse_busy_nodes(Findings& findings, slurm::Scheduler& slurm, const Job& job, bool mid_job);

}  // namespace sanity::engine
