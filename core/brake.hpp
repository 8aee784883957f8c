#pragma once

#include <ctime>
#include <map>
#include <string>

#include "core/config.hpp"

namespace sanity {

struct NodeState {
  bool out_of_service = false;  // drained, draining, down or failing, by anyone
  std::string reason;
  std::time_t since = 0;
};

using NodeStates = std::map<std::string, NodeState>;

// How many more nodes may be drained now.
std::size_t drains_allowed(const NodeStates& nodes, const Brake& brake, std::time_t now);

}  // namespace sanity
