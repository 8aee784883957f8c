#pragma once

#include "core/plan.hpp"
#include "prolog/slurm.hpp"

namespace sanity {

// One checking of one job, by its gate and then perhaps by root.
struct Occasion {
  Config config;
  Job job;
  Plan plan;
  bool again = false;  // asked for in the middle of the job, when the prolog's measurements are stale
};

}  // namespace sanity
