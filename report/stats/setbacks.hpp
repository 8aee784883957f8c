// The tries of jobs that met bad hardware, each once, from the nodes' ledgers and Slurm's accounting.
#pragma once

#include "report/stats/sources.hpp"

namespace sanity::report::stats {

struct Setback : store::StruckTry {
  bool restarted = false;
  std::optional<std::int64_t> ran_afterwards;  // seconds, if the job is known to have ended
};

// The times at which each job met a drill, as the incidents have them. An AdminComment does not say so.
using DrilledJobs = std::multimap<std::uint32_t, std::int64_t>;

std::vector<Setback> find_setbacks(const std::vector<store::StruckTry>& in_ledgers,
                                   const std::vector<slurm::AccountedTry>& accounted, const DrilledJobs& drilled);

}  // namespace sanity::report::stats
