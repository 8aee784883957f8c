// One device's burn on a thread of its own, and the watch over it.
#pragma once

#include <future>

#include "probes/checks/endurance/burn.hpp"

namespace sanity::probes {

// The supervisor hears only the node as a whole, so each device is watched here: one that hangs is named, and the
// others burn on. A thread that is stuck in the driver cannot be joined, and so owns all that it uses.
class BurningDevice {
 public:
  BurningDevice(const WorkOrder& order, const Device& device, int position, const DeviceBurn& burn,
                std::shared_ptr<Heartbeat> heartbeat);

  const std::optional<Measurement>& result() const { return result_; }
  Heartbeat& heartbeat() const { return *heartbeat_; }

  void wait(std::chrono::milliseconds limit) const { running_.wait_for(limit); }
  // Sends the device's measurement, once it has ended or hung.
  void look();

 private:
  Measurement stalled_for(int seconds) const;
  void conclude(Measurement measurement);

  const WorkOrder& order_;
  int position_;
  Measurement blank_;
  std::shared_ptr<Heartbeat> heartbeat_;
  std::future<Measurement> running_;
  std::optional<Measurement> result_;
  std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point looked_ = begun_;
  std::chrono::duration<double> silence_{};
  std::int64_t products_ = 0;
  std::int64_t phases_ = 0;
};

// The positions of the node's devices that burn at once, turn by turn. Nodes that share a device burn in turn, and so
// do copies of one GPU; at any real site there is one turn.
std::vector<std::set<int>> burn_turns(const WorkOrder& order, int rank, std::size_t devices);

}  // namespace sanity::probes
