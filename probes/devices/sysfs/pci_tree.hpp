#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/judge/kernel_log/event.hpp"

namespace sanity::probes {

// A GPU, an NVSwitch or an RDMA adapter.
struct PciDevice {
  EventSource kind = EventSource::gpu;
  std::string address;
  std::filesystem::path path;  // in /sys/devices, which leads through every bridge above it

  bool is_at_or_below(std::string_view other) const;
};

// In the order of their addresses.
std::vector<PciDevice> devices_that_jobs_use(const std::filesystem::path& root);

}  // namespace sanity::probes
