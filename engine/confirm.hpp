// Root's confirmation of what a gate reported.
#pragma once

#include "core/judge/judge.hpp"
#include "engine/job_context.hpp"
#include "engine/team/coordinator.hpp"

namespace sanity::engine {

struct Confirmation {
  Measurements measurements;
  Findings findings;
  bool skipped_prolog = false;
  Names refused;  // the nodes whose prologs failed
  Exposures exposures;
};

// As root: repeats a job's checks on its own devices, using nothing that the owner reported but `seeds`, the
// settings that repeat the data of earlier wrong results.
// Nodes that no job has are tested the same way, as job 0. If the coordinator runs out of time, this is what it
// had found by then.
Confirmation confirm(slurm::Scheduler& slurm, Coordinator& coordinator, const JobContext& context,
                     const Settings& seeds = {});

}  // namespace sanity::engine
