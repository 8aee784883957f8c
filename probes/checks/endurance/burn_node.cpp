#include <list>
#include <thread>

#include "core/protocol/burn_settings.hpp"
#include "probes/checks/endurance/burning_device.hpp"
#include "probes/transport/collectives.hpp"

namespace sanity::probes {
namespace {

// The team stays in step, so that a node that is done is not silent while the others burn.
void watch_burn(const Probe& probe, Group& team, std::list<BurningDevice>& devices) {
  for (bool busy = true; busy;) {
    const auto burning = std::ranges::find_if(devices, [](const BurningDevice& device) { return !device.result(); });
    if (burning != devices.end()) {
      burning->wait(200ms);
    } else {
      std::this_thread::sleep_for(team.size() > 1 ? 200ms : 0ms);
    }
    for (BurningDevice& device : devices) device.look();
    probe.on_host(waiting_for_others);
    busy = anyone(team, burning != devices.end());
  }
}

}  // namespace

void check_burn(Probe& probe, Group& team, const std::vector<Device>& devices, const DeviceBurn& burn) {
  std::list<BurningDevice> burning;
  const bool steady = probe.order().settings.contains(steady_burn_setting);
  for (const std::set<int>& turn : burn_turns(probe.order(), team.rank(), devices.size())) {
    const auto swing_start = steady ? nullptr : std::make_shared<SwingStart>(turn);
    for (const int position : turn) {
      auto heartbeat = std::make_shared<Heartbeat>();
      heartbeat->swing_start = swing_start;
      burning.emplace_back(probe.order(), devices[position], position, burn, std::move(heartbeat));
    }
    watch_burn(probe, team, burning);
  }

  double tflops = 0;
  for (const BurningDevice& device : burning) {
    if (device.result()->outcome == Outcome::verified) tflops += device.result()->figures.at("tflops");
  }
  if (tflops == 0) {
    probe.not_applicable("no device of the node finished");
    return;
  }
  probe.result.figures = {{"tflops", tflops}};
  probe.result.detail = "on the slowest node";
  probe.verified();
}

}  // namespace sanity::probes
