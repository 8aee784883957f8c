#include "core/policy/brake.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace sanity::inline core {

bool is_in_window(const Brake& brake, std::time_t time, std::time_t now, std::time_t released_at) {
  // A node whose clock is far ahead must not hold the brake until then.
  return std::abs(now - time) <= brake.window.count() && time >= released_at;
}

BrakeLoad load_on(const Brake& brake, const NodeStates& nodes, std::time_t now, std::time_t released_at,
                  const std::vector<LoggedDrain>& log) {
  BrakeLoad load;
  std::set<std::string> logged;
  for (const LoggedDrain& drain : log) {
    if (!is_in_window(brake, drain.time, now, released_at)) continue;
    ++load.recent;
    logged.insert(drain.node);
  }
  for (const auto& [name, state] : nodes) {
    const std::optional<DrainReason> drain = state.our_drain();
    if (!drain) continue;
    ++load.total;
    // Slurm renews a reason's time with each edit, so a ticket would make an old drain new. A log knows better.
    if (!log.empty() && (!drain->added.empty() || drain->wrong_since)) continue;
    if (is_in_window(brake, state.since, now, released_at) && !logged.contains(name)) ++load.recent;
  }
  const auto share = static_cast<int>(static_cast<double>(nodes.size()) * brake.max_percent / 100);
  load.most_in_total = std::max(brake.max_nodes, share);
  load.headroom = std::min(brake.max_nodes - load.recent, load.most_in_total - load.total);
  return load;
}

}  // namespace sanity::inline core
