#pragma once

namespace sanity::prolog {

// Root, as Slurm's HealthCheckProgram: checks this node if it is idle, and gives way to a job that arrives.
int run_sweep();

}  // namespace sanity::prolog
