// The node's network, as far as it decides what bandwidth to expect of it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "core/model/measurement.hpp"

namespace sanity::engine {

// What passes through all of its interfaces and RDMA ports, from now and for this long.
double traffic_gb_per_s(const fs::path& sysroot, std::chrono::milliseconds window);

// Traffic that fills a link can starve a collective until it seems hung. This marks the views of one that stalled as
// `shared` if the node's traffic goes on without it. Call it when the worker has ended.
// `ran_long` says that there was time for a stall. `sample` measures the traffic for a fraction of a second, in GB/s.
void excuse_stall(std::vector<Measurement>& views, bool ran_long, const std::function<double()>& sample);

// The rates of its active RDMA ports together, or else that of the interface; 0 if unknown.
double line_rate_gbps(const fs::path& sysroot, const std::string& interface);

}  // namespace sanity::engine
