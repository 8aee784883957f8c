#include "probes/checks/endurance/combined_load.hpp"

#include <list>
#include <thread>

#include "base/statistics.hpp"
#include "core/protocol/burn_settings.hpp"
#include "probes/checks/communication/series.hpp"
#include "probes/checks/endurance/burning_device.hpp"
#include "probes/checks/endurance/checkpoint_loop.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

WorkOrder order_for_devices(WorkOrder order) {
  // A device that hangs stops the all-reduces too, and must be named before the supervisor gives up on the node.
  order.hang_seconds = (order.hang_seconds + 1) / 2;
  const std::map<std::string, std::string> acts_as = {
      {"slow-combined", "slow-gemm"}, {"wrong-combined", "wrong-gemm"}, {"hang-combined", "hang-gemm"}};
  for (Drill& drill : order.drills) {
    if (acts_as.contains(drill.kind)) drill.kind = acts_as.at(drill.kind);
  }
  return order;
}

// They are watched from a thread of their own, since the caller's may be stuck in an all-reduce.
class WatchedDevices {
 public:
  explicit WatchedDevices(const WorkOrder& order) : order_(order_for_devices(order)) {}

  // It prepares, and then waits for `release`.
  void add(const Device& device, int position, const DeviceBurn& burn) {
    auto heartbeat = std::make_shared<Heartbeat>();
    heartbeat->held = true;
    const std::scoped_lock lock(mutex_);
    devices_.emplace_back(order_, device, position, burn, std::move(heartbeat));
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    for (const BurningDevice& device : devices_) {
      device.heartbeat().held = false;
      device.heartbeat().held.notify_all();
    }
  }

  bool preparing() {
    return any([](const BurningDevice& device) { return !device.result() && !device.heartbeat().loaded; });
  }
  bool burning() {
    return any([](const BurningDevice& device) { return !device.result(); });
  }

 private:
  bool any(const std::function<bool(const BurningDevice&)>& is) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(devices_, is);
  }

  void watch(const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      const std::scoped_lock lock(mutex_);
      for (BurningDevice& device : devices_) device.look();
    }
  }

  WorkOrder order_;
  std::mutex mutex_;
  std::list<BurningDevice> devices_;
  std::jthread watcher_{[this](const std::stop_token& stop) { watch(stop); }};
};

// Bursts of verified all-reduces. The team's nodes make the same calls.
class AllreduceBursts {
 public:
  // Makes the connections, and has NCCL load its kernels, while the devices have nothing else to do.
  AllreduceBursts(Probe& probe, Group& team, Exchanger& exchanger, Verifier& verifier) {
    const std::int64_t bytes = probe.setting("allreduce.size", exchanger.default_bytes());
    Series series{.noun = "all-reduce", .elements = bytes / sizeof(float), .iterations = 3};
    prepare_together(team, [&] {
      exchanger.allocate(std::max<std::size_t>(series.elements, exchanger.ranks(team)), 1);
      probe.on_device(waiting_for_others);
    });
    const double gb_per_s = Stopwatch(probe, team, team, exchanger, verifier, series).bandwidth().best_gb_per_s;
    const double fitting = burst_seconds * gb_per_s * 1e9 / (2 * static_cast<double>(bytes));
    series.iterations = greatest(team, static_cast<int>(std::clamp(fitting, 3.0, 64.0)));
    stopwatch_.emplace(probe, team, team, exchanger, verifier, series);
  }

  // NCCL's kernels hold SMs while they wait for a peer. So each burst is followed by a rest as long as itself, and the
  // caller has the nodes meet on the host before the next.
  void run_one() {
    const auto begin = std::chrono::steady_clock::now();
    gb_per_s_.push_back(stopwatch_->bandwidth().median_gb_per_s);
    std::this_thread::sleep_for(
        std::min<std::chrono::steady_clock::duration>(std::chrono::steady_clock::now() - begin, longest_rest));
  }

  std::map<std::string, double> figures() const {
    return {{"busbw_gb_per_s", median(gb_per_s_)}, {"bursts", static_cast<double>(gb_per_s_.size())}};
  }

 private:
  static constexpr double burst_seconds = 0.1;
  static constexpr std::chrono::milliseconds longest_rest{500};

  std::optional<Stopwatch> stopwatch_;
  std::vector<double> gb_per_s_;
};

class CombinedLoad {
 public:
  CombinedLoad(Probe& probe, Group& team, Exchanger& exchanger, std::size_t devices)
      : probe_(probe), team_(team), exchanger_(exchanger), verifier_(probe, static_cast<int>(devices)) {}

  void run(const std::vector<Device>& devices, const DeviceBurn& burn) {
    verifier_.conclude([&] {
      if (wants(with_allreduces_setting) && exchanger_.ranks(team_) > 1)
        allreduces_.emplace(probe_, team_, exchanger_, verifier_);
      for (const std::set<int>& turn : burn_turns(probe_.order(), team_.rank(), devices.size())) {
        for (const int position : turn) devices_.add(devices[position], position, burn);
        load_devices();
      }
      finish_checkpoints();
      if (allreduces_) probe_.result.figures = allreduces_->figures();
    });
  }

  // A device's error may be what broke the all-reduce, and then the device has its own word to say.
  void let_devices_report() {
    for (int look = 0; look < 50 && devices_.burning(); ++look) pause();
  }

 private:
  bool wants(const char* setting) const { return probe_.order().settings.contains(setting); }

  void pause() const {
    probe_.on_host(waiting_for_others);
    std::this_thread::sleep_for(20ms);
  }

  // An allocation, or a kernel's first launch, can deadlock with an all-reduce that is running.
  void load_devices() {
    while (anyone(team_, devices_.preparing())) pause();
    if (wants(with_checkpoints_setting) && !checkpoints_) checkpoints_.emplace(probe_.order());
    devices_.release();
    do {
      if (allreduces_) allreduces_->run_one();
      pause();
    } while (anyone(team_, devices_.burning()));
  }

  void finish_checkpoints() {
    if (!checkpoints_) return;
    std::optional<Measurement> written;
    while (anyone(team_, !written)) {
      if (!written) {
        written = checkpoints_->finish();
        if (written) send(*written);
      }
      pause();
    }
  }

  Probe& probe_;
  Group& team_;
  Exchanger& exchanger_;
  Verifier verifier_;
  WatchedDevices devices_{probe_.order()};
  std::optional<AllreduceBursts> allreduces_;
  std::optional<CheckpointLoop> checkpoints_;
};

}  // namespace

bool is_combined_load(const WorkOrder& order) {
  return order.settings.contains(with_allreduces_setting) || order.settings.contains(with_checkpoints_setting);
}

void check_combined_load(Probe& probe, Group& team, Exchanger& exchanger, const std::vector<Device>& devices,
                         const DeviceBurn& burn) {
  CombinedLoad load(probe, team, exchanger, devices.size());
  try {
    load.run(devices, burn);
  } catch (const std::exception&) {
    load.let_devices_report();
    throw;
  }
}

}  // namespace sanity::probes
