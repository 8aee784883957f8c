#pragma once

namespace sanity::prolog {

// Root, on every node of a job, with the environment that slurmd gives a Prolog. Returns the exit status.
int run_prolog();

}  // namespace sanity::prolog
