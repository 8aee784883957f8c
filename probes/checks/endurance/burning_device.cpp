#include "probes/checks/endurance/burning_device.hpp"

#include <thread>
#include <utility>

#include <fmt/format.h>

#include "probes/workers/serve.hpp"

namespace sanity::probes {

BurningDevice::BurningDevice(const WorkOrder& order, const Device& device, int position, const DeviceBurn& burn,
                             std::shared_ptr<Heartbeat> heartbeat)
    : order_(order),
      position_(position),
      blank_{.check = "burn", .device = device, .own = true},
      heartbeat_(std::move(heartbeat)) {
  for (const Drill& drill : order.drills) {
    if (drill.kind == "hang-gemm" && drill.device == position) blank_.drill = drill.kind;
  }
  std::packaged_task<Measurement()> task([order, device, position, burn, heartbeat = heartbeat_] {
    Probe probe(order, "burn", device);
    probe.on_phase = [&](const Progress& progress) {
      heartbeat->on_device = progress.on_device;
      ++heartbeat->phases;
    };
    probe.attempt([&](Probe& own) { burn(own, position, *heartbeat); });
    return probe.result;
  });
  running_ = task.get_future();
  std::thread(std::move(task)).detach();
}

void BurningDevice::look() {
  if (result_) return;
  const auto now = std::chrono::steady_clock::now();
  // Silence counts only while we ourselves run, so that a suspended job is not taken for a hang.
  silence_ += std::min<std::chrono::duration<double>>(now - std::exchange(looked_, now), 1s);
  if (const std::int64_t products = heartbeat_->products; std::exchange(products_, products) != products) silence_ = 0s;
  if (const std::int64_t phases = heartbeat_->phases; std::exchange(phases_, phases) != phases) silence_ = 0s;
  if (heartbeat_->loaded && heartbeat_->held) silence_ = 0s;

  if (running_.wait_for(0s) == std::future_status::ready) {
    conclude(running_.get());
  } else if (const int patience = order_.hang_seconds * (heartbeat_->loaded ? 1 : 3);
             patience > 0 && silence_.count() > patience) {
    conclude(stalled_for(patience));
  }
}

Measurement BurningDevice::stalled_for(int seconds) const {
  Measurement stalled = blank_;
  if (heartbeat_->loaded) {
    stalled.outcome = Outcome::hung;
    stalled.detail = fmt::format("in product {} for {} s", products_ + 1, seconds);
  } else if (heartbeat_->on_device) {
    stalled.outcome = Outcome::hung;
    stalled.detail = fmt::format("in the tests before the burn for {} s", seconds);
  } else {
    stalled.outcome = Outcome::checker_error;
    stalled.detail = "the burn stalled before its first product";
  }
  return stalled;
}

void BurningDevice::conclude(Measurement measurement) {
  if (heartbeat_->swing_start) heartbeat_->swing_start->drop_out(position_);
  measurement.own = true;
  measurement.seconds = std::chrono::duration<double>(looked_ - begun_).count();
  if (measurement.outcome != Outcome::verified) stream_line(order_, encode_dropout(measurement));
  send(measurement);
  result_ = std::move(measurement);
}

std::vector<std::set<int>> burn_turns(const WorkOrder& order, int rank, std::size_t devices) {
  const int copies = order.gpus_per_device;
  const int nodes = order.nodes_per_device;
  std::vector<std::set<int>> turns(static_cast<std::size_t>(nodes) * copies);
  for (int position = 0; std::cmp_less(position, devices); ++position)
    turns.at(rank % nodes * copies + position % copies).insert(position);
  return turns;
}

}  // namespace sanity::probes
