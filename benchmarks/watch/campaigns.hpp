// The experiments of watch-simulation. Each prints one line.
#pragma once

#include "benchmarks/watch/simulated_job.hpp"

namespace sanity::simulation {

struct Campaign {
  JobShape shape;
  std::uint64_t seed = 2;
  int trials = 100;
  double slower = 0.05;
  bool from_start = false;
  double hours = 1;       // of each job
  int steps_between = 0;  // two pauses; 0 for all of them
};

// How soon one slow rank is named, and what it is said to cost.
void run_straggler_trials(const Campaign& campaign);
// How often a healthy job is ended, or a rank of it is named.
void run_healthy_jobs(const Campaign& campaign);
// The chances of a false straggler and of a missed one, where they are too small or the job too large to count them.
void run_tails(const Campaign& campaign);
// The batch host's CPU time, without and with the connections.
void run_judging(const Campaign& campaign);
void run_gathering(const Campaign& campaign);

}  // namespace sanity::simulation
