#include "daemon/node_watch.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "base/log.hpp"
#include "daemon/service.hpp"
#include "probes/devices/sysfs/own_devices.hpp"

namespace sanity::daemon {
namespace {

// So that short jobs and prologs do not meet NVML's start.
constexpr auto time_before_nvml = 5s;

// Of all children that have been waited for.
Clock::duration children_cpu_time() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto length = [](const timeval& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  };
  return length(usage.ru_utime) + length(usage.ru_stime);
}

}  // namespace

NodeWatch::NodeWatch(Config config, std::string node) : config_(std::move(config)), node_(std::move(node)) {
  // Whatever becomes of the log: this look also tells of the jobs that the node has crashed under.
  log_look_.timer.hear(News::grave);
  // The node may have been rebooted as a remedy, and then awaits its retest.
  if (config_.remedies.reboot) swept_at_ -= config_.sweep.interval;
}

void NodeWatch::tick(Clock::time_point now) {
  if (now >= second_at_) each_second(now);
  follow_kernel_log();
  if (nvml_) gpu_look_.timer.hear(nvml_->poll());
  for (Look* look : {&log_look_, &gpu_look_, &port_look_}) or_log([&] { advance(*look, now); });
}

void NodeWatch::each_second(Clock::time_point now) {
  second_at_ = now + 1s - tick_interval / 2;
  if (reloads_.allows(now)) reload();
  jobs_.refresh();
  if (jobs_.jobs().empty()) {
    busy_since_.reset();
    ports_.forget();
  } else {
    busy_since_ = busy_since_.value_or(now);
    port_look_.timer.hear(ports_.poll(config_.sysroot, now));
  }
  or_log([&] { keep_nvml(now); });
  or_log([&] { keep_peers(now); });
  or_log([&] { gatherers_.keep(config_, jobs_.jobs(), now); });
  or_log([&] { keep_sweeping(now); });
}

// One that does not load leaves the last in force.
void NodeWatch::reload() {
  or_log([&] {
    Config config = load_site_config();
    const bool moved = config.sysroot != config_.sysroot;
    if (moved) kernel_log_.reset();
    if (moved || config.daemon.port != config_.daemon.port || config.daemon.key_file != config_.daemon.key_file)
      peers_.reset();
    config_ = std::move(config);
  });
  overrides_ = site_of(config_, node_).event_overrides;
  if (kernel_log_ || !log_openings_.allows(Clock::now())) return;
  // The check remembers where it last stopped, and so finds what came while no daemon ran.
  caught_up_ = false;
  if (or_log([&] { kernel_log_.emplace(config_.sysroot); })) log_look_.timer.hear(News::grave);
}

void NodeWatch::follow_kernel_log() {
  if (!kernel_log_) return;
  try {
    log_look_.timer.hear(kernel_log_->poll(overrides_));
  } catch (const std::system_error& error) {
    syslog(LOG_ERR, "%s", error.what());
    kernel_log_.reset();
  }
}

void NodeWatch::keep_nvml(Clock::time_point now) {
  if (!busy_since_) nvml_starts_ = nvml_start_limit;
  if (!busy_since_ || (nvml_ && nvml_->has_ended())) nvml_.reset();
  if (nvml_ || !busy_since_ || now - *busy_since_ < time_before_nvml || !nvml_starts_.allows(now)) return;
  Launch launch = on_node(node_, {"daemon-nvml"}, Lifetime::ours);
  if (!is_gpu(probes::all_devices(config_.sysroot).kind) || access(launch.arguments.front().c_str(), X_OK) != 0) return;
  set_variables(launch.environment, config_.environment);
  nvml_.emplace(launch);
}

void NodeWatch::keep_peers(Clock::time_point now) {
  if (peers_ && peers_->wait_for(0ms)) peers_.reset();
  if (peers_ || !peers_starts_.allows(now)) return;
  peers_ = std::make_unique<Process>(with_our_log(on_node(node_, {"daemon-peers"}, Lifetime::ours)));
}

void NodeWatch::keep_sweeping(Clock::time_point now) {
  if (sweep_ && sweep_->wait_for(0ms)) sweep_.reset();
  const auto interval = config_.sweep.interval;
  if (sweep_ || interval == 0s || now - swept_at_ < interval) return;
  swept_at_ = now;
  sweep_ = start_stage(node_, {"idle"});
}

void NodeWatch::advance(Look& look, Clock::time_point now) {
  if (look.stage) {
    const auto spent = children_cpu_time();
    const auto status = look.stage->wait_for(0ms);
    if (!status) return;
    look.stage.reset();
    look.timer.ends(now, children_cpu_time() - spent, *status == 0);
    if (&look == &log_look_ && *status == 0) caught_up_ = true;
  }
  if (look.timer.begins(now, busy_since_.has_value()))
    look.stage = start_stage(node_, {"look", look.check, caught_up_ ? "followed" : "late"});
}

}  // namespace sanity::daemon
