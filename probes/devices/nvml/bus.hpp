// What the kernel knows of the GPUs, without NVML.
#pragma once

#include "core/model/measurement.hpp"

namespace sanity::probes {

// The NVIDIA GPUs on the PCI bus that are this node's to use, in order: a bus_id each, and off_bus if it is silent.
Readings gpus_on_bus(const fs::path& root);

// Adds the minor number and UUID from the driver's own files, which outlast a lost GPU.
void read_driver_record(const fs::path& root, Reading& gpu);

// Whether the driver's options, a cgroup or a container keep this GPU from us. It needs read_driver_record first.
bool is_withheld(const fs::path& root, const Reading& gpu);

}  // namespace sanity::probes
