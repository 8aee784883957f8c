// A GPU, an NVSwitch or an RDMA adapter.
#pragma once

#include <string>
#include <vector>

#include "core/judge/kernel_log/event.hpp"

namespace sanity::probes {

struct PciDevice {
  EventSource kind = EventSource::gpu;
  std::string address;
  fs::path path;  // in /sys/devices, which leads through every bridge above it

  bool is_at_or_below(std::string_view other) const;
};

// In the order of their addresses.
std::vector<PciDevice> devices_that_jobs_use(const fs::path& root);

}  // namespace sanity::probes
