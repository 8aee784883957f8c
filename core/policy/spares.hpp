// Chooses which of a job's nodes its script gets.
#pragma once

#include <optional>
#include <set>

#include "core/blame/blame.hpp"

namespace sanity::inline core {

struct NodeMerit {
  std::string node;
  double speed = 1;      // its worst figure, over the median of that figure's likes
  bool suspect = false;  // it did not fail, but something speaks against it
};

// One for each of the nodes, in their order.
std::vector<NodeMerit> merits_of(const Names& nodes, const Measurements& measurements, const Findings& findings);

// The nodes without which none of these failures would be left. Nothing, if one of them points at no node.
std::optional<std::set<std::string>> nodes_behind(const Findings& failures);

struct NodeChoice {
  std::vector<NodeMerit> nodes;  // all that the job was given
  std::set<std::string> faulty;
  std::string batch_host;  // which Slurm cannot take from a job
  Topology topology;
  std::size_t spares = 0;
  std::size_t segment = 1;  // nodes leave a block so many at a time
};

// All but the spares, in their order. First to go are the faulty, then suspects, then whole switches or blocks of which
// the job has few nodes, and then the slowest. Nothing, if a faulty node would have to stay.
std::optional<Names> choose_nodes(const NodeChoice& choice);

}  // namespace sanity::inline core
