#include "slurm/client.hpp"
#include "store/brake_switch.hpp"
#include "store/drain_log.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {

Source fleet_source(const ExporterContext& context) {
  return [&context](Metrics& metrics) {
    const NodeStates states = slurm::Client(context.config).all_node_states();
    for (const auto& [node, state] : states) {
      metrics.add({"sanity_slurm_node_info", "Slurm's state of each node."}, 1,
                  {{"node", node}, {"state", state.state}});
      if (!state.out_of_service) continue;
      metrics.add({"sanity_drain_timestamp_seconds", "When a node that is out of service was taken out, and why."},
                  static_cast<double>(state.since),
                  {{"node", node}, {"by", state.our_drain() ? "sanity-check" : "other"}, {"reason", state.reason}});
    }
    const auto& shared_dir = context.config.shared_dir;
    const BrakeSwitch brake =
        (shared_dir.empty() ? std::nullopt : store::read_brake_switch(shared_dir)).value_or(BrakeSwitch());
    const auto log = shared_dir.empty() ? std::vector<LoggedDrain>() : store::DrainLog(shared_dir).read();
    metrics.add({"sanity_brake_on", "1 while an administrator has made every check observe."}, brake.on);
    metrics.add({"sanity_brake_headroom_nodes", "Nodes that may be drained now, before the brake trips."},
                load_on(context.config.brake, states, std::time(nullptr), brake.released_at, log).headroom);
  };
}

}  // namespace sanity::monitor
