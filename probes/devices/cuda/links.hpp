// What the driver says of a GPU's links. Whatever it cannot say is left out, or false.
#pragma once

#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {

// Raises "generation" and "width" to what the link shows now, and notes "max_generation" and "max_width".
void sample_pcie_link(const Device& device, Reading& link);

// Peer access over PCIe does not count: an IOMMU breaks it on healthy nodes, whose jobs then go through the host.
bool share_nvlink(const Gpu& from, const Gpu& to);
bool reaches_nvswitch(const Device& device);

}  // namespace sanity::probes
