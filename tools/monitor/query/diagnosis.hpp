// Says what went wrong in a job or on a node, from its traces.
#pragma once

#include <string>

#include "tools/monitor/query/trace.hpp"

namespace sanity::monitor {

struct Diagnosis {
  std::size_t gpus = 0;  // that had metrics
  std::size_t patterns = 0;
  std::string text;
  std::string json;
};

Diagnosis diagnose(const std::vector<Trace>& traces, const Scope& scope, const Grid& grid);
// The scope must name its nodes.
Diagnosis diagnose(const Prometheus& prometheus, const Scope& scope);

}  // namespace sanity::monitor
