// Says what went wrong in a job or on a node, from its GPUs' traces and from what the watch said.
#pragma once

#include <string>

#include "tools/monitor/query/trace.hpp"
#include "tools/monitor/query/watched_job.hpp"

namespace sanity::monitor {

struct Diagnosis {
  std::size_t gpus = 0;  // that had metrics
  std::size_t patterns = 0;
  bool has_pace = false;  // the subject is a job, and the watch heard from its ranks
  std::string text;
  std::string json;
};

Diagnosis diagnose(const std::vector<Trace>& traces, const std::vector<WatchedJob>& watched, const Scope& scope,
                   const Grid& grid);
// The scope must name its nodes.
Diagnosis diagnose(const Prometheus& prometheus, const Scope& scope);

}  // namespace sanity::monitor
