// The daemon's own loop: it follows the hardware, has looks and sweeps taken, and keeps its other processes running.
#pragma once

#include "daemon/gatherers.hpp"
#include "daemon/job_list.hpp"
#include "daemon/sources.hpp"

namespace sanity::daemon {

// A quarter of the second in which a fatal event must have drained the node.
constexpr std::chrono::milliseconds tick_interval{250};

class NodeWatch {
 public:
  NodeWatch(Config config, std::string node);

  // Once in each tick_interval. It waits for nothing.
  void tick(Clock::time_point now);

 private:
  struct Look {
    std::string check;
    LookTimer timer;
    std::unique_ptr<Process> stage;
  };

  void each_second(Clock::time_point now);
  void reload();
  void follow_kernel_log();
  void keep_nvml(Clock::time_point now);
  void keep_peers(Clock::time_point now);
  void keep_sweeping(Clock::time_point now);
  void advance(Look& look, Clock::time_point now);

  Config config_;
  std::string node_;
  JobList jobs_{config_};
  std::optional<Clock::time_point> busy_since_;
  Clock::time_point second_at_;
  RateLimit reloads_{1, std::chrono::seconds(30)};

  EventOverrides overrides_;
  std::optional<KernelLogSource> kernel_log_;
  RateLimit log_openings_{3, std::chrono::hours(1)};
  bool caught_up_ = false;  // a look has seen all that came before the log was followed
  PortSource ports_;
  std::optional<NvmlSource> nvml_;
  static constexpr RateLimit nvml_start_limit{2, std::chrono::minutes(5)};
  RateLimit nvml_starts_ = nvml_start_limit;

  Look log_look_{"kernel-log", LookTimer()};
  Look gpu_look_{"gpu", LookTimer(0.00015)};
  Look port_look_{"fabric", LookTimer(0.00005)};

  std::unique_ptr<Process> peers_;
  RateLimit peers_starts_{3, std::chrono::seconds(10)};
  Gatherers gatherers_;
  std::unique_ptr<Process> sweep_;
  Clock::time_point swept_at_ = Clock::now();
};

}  // namespace sanity::daemon
