// A source is called once in each interval, always on the same thread of its own. It may throw, and it may hang.
#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "core/config/config.hpp"
#include "tools/monitor/exporter/metrics.hpp"

namespace sanity::monitor {

struct ExporterContext {
  Config config;
  std::string node;
};

using Source = std::function<void(Metrics&)>;

Source gpu_source(const ExporterContext& context);
Source host_source(const ExporterContext& context);
Source port_source(const ExporterContext& context);
Source kernel_log_source(const ExporterContext& context);
Source job_source(const ExporterContext& context);
Source watch_source(const ExporterContext& context);
Source check_source(const ExporterContext& context);
Source fleet_source(const ExporterContext& context);

// The jobs that have a step on this node. The controller is not asked.
std::set<std::uint32_t> running_jobs(const ExporterContext& context);

}  // namespace sanity::monitor
