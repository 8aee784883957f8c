// What the checks and the way back into service need of the history. None of it needs SQLite.
#pragma once

#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/judge/judge.hpp"

namespace sanity::store {

// Gives each measurement whose device has a baseline the figure `baseline_figure`, and each GPU's gemm its known
// digests, from small files in state_dir. Never throws: a missing or damaged file means none.
void attach_baselines(const Config& config, Measurements& measurements);
// Adds this node's views of collectives to its baselines. Only for what root has measured itself. Never throws, and
// gives up if the history is being written.
void remember_network(const Config& config, const Measurements& views);

struct NodeSummary {
  std::string repeat_offender;                // why, as in "drained 3 times in 30 days"; empty if it is none
  bool gave_wrong_result = false;             // in the evidence of its latest drain
  std::vector<std::string> suspected_checks;  // these await an idle retest
  std::int64_t drained_at = 0;                // the time of our latest drain
  Settings seeds;                             // that repeat the wrong results for which it is drained or suspected
};

// From shared_dir; empty without one. Only what happened since the node was last marked as repaired counts.
NodeSummary read_node_summary(const Config& config, const std::string& node);

}  // namespace sanity::store
