#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "core/config/config.hpp"
#include "tools/monitor/exporter/metrics.hpp"

// A source is called once in each interval, always on the same thread of its own. It may throw, and it may hang.
namespace sanity::monitor {

struct Post {
  Config config;
  std::string node;
};

using Source = std::function<void(Metrics&)>;

Source gpu_source(const Post& post);
Source host_source(const Post& post);
Source port_source(const Post& post);
Source kernel_log_source(const Post& post);
Source job_source(const Post& post);
Source check_source(const Post& post);
Source fleet_source(const Post& post);

// The jobs that have a step on this node. The controller is not asked.
std::set<std::uint32_t> running_jobs(const Post& post);

}  // namespace sanity::monitor
