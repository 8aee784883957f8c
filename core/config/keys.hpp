// The groups of the configuration's keys that are read outside config.cpp.
#pragma once

#include "core/config/config.hpp"
#include "core/config/reader.hpp"

namespace sanity::inline core {

// History, notify and sweep.
Keys operations_keys(Config& config);
Keys remedy_keys(RemedySettings& remedies);
// Those that describe hardware, for the whole site and for groups of nodes.
Keys site_keys(Site& site, Thresholds& thresholds);
Keys network_threshold_keys(Thresholds& thresholds);

// The groups inherit from the configuration's site and thresholds, which must be final.
void read_node_groups(const Setting& list, Config& config);

}  // namespace sanity::inline core
