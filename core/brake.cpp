#include "core/brake.hpp"

#include <algorithm>

#include "core/decision.hpp"

namespace sanity {

std::size_t drains_allowed(const NodeStates& nodes, const Brake& brake, std::time_t now) {
  int ours = 0;
  int recent = 0;
  for (const auto& [name, state] : nodes) {
    if (!state.out_of_service || !state.reason.starts_with(drain_prefix)) continue;
    ++ours;
    if (now - state.since <= brake.window.count()) ++recent;
  }
  const auto share = static_cast<int>(static_cast<double>(nodes.size()) * brake.max_percent / 100);
  return std::max(0, std::min(brake.max_nodes - recent, std::max(brake.max_nodes, share) - ours));
}

}  // namespace sanity
