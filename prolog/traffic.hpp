#pragma once

#include <filesystem>
#include <string>

// The node's network, as far as it decides what bandwidth to expect of it.
namespace sanity {

// What passes through all of its interfaces and RDMA ports just now, over a tenth of a second.
double traffic_gb_per_s(const std::filesystem::path& sysroot);

// The rates of its active RDMA ports together, or else that of the interface; 0 if unknown.
double line_rate_gbps(const std::filesystem::path& sysroot, const std::string& interface);

}  // namespace sanity
