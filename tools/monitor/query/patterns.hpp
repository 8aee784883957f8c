// Recognising patterns in traces. Nothing here asks Prometheus.
#pragma once

#include <string>
#include <vector>

#include "base/names.hpp"
#include "tools/monitor/query/trace.hpp"

namespace sanity::monitor {

enum class Pattern : std::uint8_t {
  thermal_throttling,
  memory_leak,
  near_oom,
  blocked_job,
  idle_job,
  input_bottleneck,
  periodic_stalls,
  lagging_gpu,
  // These are the watch's word, and no GPU's trace shows them.
  stalled_job,
  straggler
};
SANITY_NAMES(Pattern, "thermal-throttling", "memory-leak", "near-oom", "blocked-job", "idle-job", "input-bottleneck",
             "periodic-stalls", "lagging-gpu", "stalled-job", "straggler")

// How long most patterns must last.
constexpr double pattern_seconds = 300;

struct Evidence {
  Signal signal;
  Values values;  // on the trace's grid
  bool of_peers = false;
};

struct Sign {
  Pattern pattern;
  const Trace* trace;
  std::size_t begin;
  std::size_t end;
  double weight;  // the more, the plainer among signs of one pattern
  std::string words;
  std::vector<Evidence> evidence;
};

// What one GPU shows by itself.
std::vector<Sign> signs_in(const Trace& trace);
// Among the GPUs of each job.
std::vector<Sign> find_stragglers(const std::vector<Trace>& traces);

// "40 s", "12 min", "3.5 h"
std::string spell_duration(double seconds);

}  // namespace sanity::monitor
