// All that a certification has collected so far. Nothing here is graded.
#pragma once

#include <ctime>
#include <optional>

#include "core/blame/blame.hpp"
#include "probes/checks/endurance/curve.hpp"

namespace sanity::certify {

enum class Dimension : std::uint8_t { compute, thermal, network, storage };
SANITY_NAMES(Dimension, "compute", "thermal", "network", "storage")

struct Place {
  std::string rack;
  std::optional<int> position;  // counted from the floor
  std::string leaf;             // its switch, in Slurm's topology
};

struct NodeEvidence {
  Place place;
  std::optional<double> inlet_celsius;
  std::string lost;                             // why it took no further part; empty if it did
  std::map<std::string, probes::Curve> curves;  // by device label
};

// An all-to-all, with the passive checks' readings on either side of it.
struct NetworkLoad {
  Measurements before;
  Measurements views;
  Measurements after;
};

struct Evidence {
  std::string job;  // empty without Slurm
  std::string partition;
  std::time_t started = 0;
  double seconds = 0;
  double burn_seconds = 0;      // as planned
  double combined_seconds = 0;  // likewise; 0 if the combined load is left out
  std::string unfinished;       // why it has not run to its end; empty if it has
  std::map<std::string, NodeEvidence> nodes;
  std::map<Dimension, std::string> left_out;  // on purpose, and why

  Measurements burn;
  Measurements dropouts;     // of devices, as they happen: a node's own report comes only when its burn ends
  Measurements second_burn;  // of the nodes with a slow device
  Measurements health;       // the passive checks, after the burn
  Findings blame;            // of the all-reduce and the rails
  Measurements rails;
  Measurements pairings;
  Measurements static_pairings;  // the same pairs with adaptive routing off, and on
  Measurements adaptive_pairings;
  NetworkLoad load;
  Measurements storage;
  Measurements combined;  // each device's `burn`, each node's `storage`, and its view of the all-reduces
};

}  // namespace sanity::certify
