// A trace: one GPU's signals over time.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tools/monitor/query/scope.hpp"

namespace sanity::monitor {

// All are shares of 1, but for the temperature, the clock in MHz and the traffic in bytes a second.
enum class Signal : std::uint8_t {
  utilisation,
  sm_activity,
  tensor_activity,
  celsius,
  mhz,
  thermal_slowdown,
  power,  // of the limit
  memory,
  traffic,
  cpu,        // of the node: busy, or waiting for I/O
  gpus_taken  // of the node's GPUs, by any job
};

constexpr std::size_t signal_count = 11;
using Signals = std::array<Values, signal_count>;

// One GPU for one stay of one job, or for a time without a job.
struct Trace {
  std::string node;
  std::string gpu;
  std::string job;
  Grid grid;
  Signals signals;  // each as long as the grid

  const Values& operator[](Signal signal) const { return signals.at(static_cast<std::size_t>(signal)); }
  Values& operator[](Signal signal) { return signals.at(static_cast<std::size_t>(signal)); }
};

// Those of one GPU come in the order of time. The scope must name its nodes.
std::vector<Trace> fetch_traces(const Prometheus& prometheus, const Scope& scope, const Grid& grid);

}  // namespace sanity::monitor
