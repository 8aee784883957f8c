// The two halves of the report: what happened to the nodes, and what happened to the jobs.
#pragma once

#include "report/stats/node_life.hpp"
#include "report/stats/setbacks.hpp"
#include "report/stats/stats.hpp"

namespace sanity::report::stats {

struct TracedNode {
  std::string name;
  double gpus = NAN;
  NodeLife life;
};

void add_node_figures(StatsReport& report, std::vector<TracedNode> nodes, const StatsRequest& request);
// The first must have been called.
void add_job_figures(StatsReport& report, const StatsSources& sources, const std::vector<Setback>& setbacks,
                     const StatsRequest& request);

// NaN where there is nothing to divide by.
inline double ratio_of(double part, double whole) {
  return whole > 0 ? part / whole : NAN;
}

}  // namespace sanity::report::stats
