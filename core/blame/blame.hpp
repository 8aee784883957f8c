// Finds who is to blame for a failed collective: a node, the fabric, or nobody that can be named.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/judge/judge.hpp"

namespace sanity::inline core {

using Topology = std::map<std::string, std::string>;  // each node's leaf switch, where the site has any

// Runs the job's collectives in these disjoint teams, all at once.
using RunTeams = std::function<Measurements(const std::vector<Names>& teams)>;

struct BlameResult {
  Findings findings;
  Measurements measurements;  // those that the findings rest on
  int rounds = 0;
};

// Runs joint checks on every node by itself, and compares the devices' own work. What looks slow is run again.
BlameResult examine_singly(const Names& nodes, const Thresholds& thresholds, const RunTeams& run);

// Runs the collectives in rounds of pairs.
BlameResult investigate(const Names& nodes, const Topology& topology, const Thresholds& thresholds,
                        const RunTeams& run);

}  // namespace sanity::inline core
