#include "core/brake.hpp"

#include <algorithm>

#include "core/decision.hpp"

namespace sanity {

BrakeLoad load_on(const Brake& brake, const NodeStates& nodes, std::time_t now, std::time_t released_at) {
  BrakeLoad load;
  for (const auto& [name, state] : nodes) {
    if (!state.out_of_service || !state.reason.starts_with(drain_prefix)) continue;
    ++load.total;
    if (now - state.since <= brake.window.count() && state.since >= released_at) ++load.recent;
  }
  const auto share = static_cast<int>(static_cast<double>(nodes.size()) * brake.max_percent / 100);
  load.most_in_total = std::max(brake.max_nodes, share);
  load.headroom = std::min(brake.max_nodes - load.recent, load.most_in_total - load.total);
  return load;
}

}  // namespace sanity
