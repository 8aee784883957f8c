#include "tools/monitor/exporter/sampler.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace sanity::monitor {

void Sampler::start(const std::string& name, Source source) {
  const std::scoped_lock lock(mutex_);
  looks_[name].failure = "its first look has not ended";
  std::thread([this, name, source = std::move(source)] {
    for (;;) {
      const auto next = Clock::now() + interval_;
      look_once(name, source);
      std::this_thread::sleep_until(next);
    }
  }).detach();
}

void Sampler::look_once(const std::string& name, const Source& source) {
  const auto start = Clock::now();
  Look look{.pending = false};
  try {
    Metrics metrics(node_);
    source(metrics);
    look.families = std::move(metrics.families);
  } catch (const std::exception& error) {
    look.failure = printable(error.what(), 200);
  }
  look.ended = Clock::now();
  look.seconds = seconds_since(start);

  const std::scoped_lock lock(mutex_);
  Look& earlier = looks_[name];
  if (look.failure != (earlier.pending ? "" : earlier.failure)) {
    std::fprintf(stderr, "sanity-check: %s: %s\n", name.c_str(), look.failure.empty() ? "back" : look.failure.c_str());
  }
  earlier = std::move(look);
  looked_.notify_all();
}

bool Sampler::await_first_looks(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  looked_.wait_for(lock, patience,
                   [&] { return std::ranges::none_of(looks_, [](const auto& look) { return look.second.pending; }); });
  return std::ranges::all_of(looks_, [](const auto& look) { return look.second.failure.empty(); });
}

void Sampler::note_config_error(const std::string& error) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(config_error_, error) != error)
    std::fprintf(stderr, "sanity-check: configuration: %s\n", error.empty() ? "back" : error.c_str());
}

std::vector<prometheus::MetricFamily> Sampler::Collect() const {
  constexpr Metric failure_info{"sanity_monitor_failure_info", "Why a source is down."};
  Metrics all(node_);
  all.add({"sanity_monitor_info", "The exporter's version."}, 1, {{"version", SANITY_VERSION}});
  const std::scoped_lock lock(mutex_);
  if (!config_error_.empty()) all.add(failure_info, 1, {{"source", "configuration"}, {"error", config_error_}});
  for (const auto& [name, look] : looks_) {
    // An old value must not pass for a new one.
    const bool stale = Clock::now() - look.ended > 2 * interval_ + std::chrono::seconds(10);
    const std::string failure = stale ? "it does not answer" : look.failure;
    all.add({"sanity_monitor_source_up", "1 if the source's latest look worked. Otherwise its metrics are absent."},
            failure.empty(), {{"source", name}});
    if (!failure.empty()) {
      all.add(failure_info, 1, {{"source", name}, {"error", failure}});
      continue;
    }
    all.add({"sanity_monitor_source_duration_seconds", "How long the source's latest look took."}, look.seconds,
            {{"source", name}});
    all.families.insert(all.families.end(), look.families.begin(), look.families.end());
  }
  return std::move(all.families);
}

}  // namespace sanity::monitor
