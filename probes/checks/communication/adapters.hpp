// One rail of this node: a network interface, or an RDMA port.
#pragma once

#include <string>
#include <vector>

#include "core/model/measurement.hpp"

namespace sanity::probes {

struct Adapter {
  std::string name;  // "data0", "mlx5_0:1"
  bool rdma = false;
  std::string interface;  // empty for an RDMA port that has none
  std::string address;    // of the interface; empty if it has none
  double line_gb_per_s = 0;
  fs::path pci_path;  // empty for a virtual one
};

// Throws ProbeFailure: a device error if it is down, and a checker error if there is no such thing.
Adapter find_adapter(const fs::path& sysroot, const std::string& name);

struct Nearest {
  Device device;
  bool same_root = false;  // otherwise its traffic crosses the processor, and may fall short of the line rate
};

// The device that shares the most PCIe bridges with the adapter.
Nearest nearest_device(const fs::path& sysroot, const Adapter& adapter, const std::vector<Device>& devices);

}  // namespace sanity::probes
