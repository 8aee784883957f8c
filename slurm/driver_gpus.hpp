// The node's GPUs and MIG instances, as the kernel driver lists them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace sanity::slurm {

struct DriverGpu {
  int minor = 0;
  std::string model;  // as Slurm spells it: "nvidia_h200"; empty if the driver does not say
  int mig_instances = 0;
  bool accessible = true;  // its device file is there, and no cgroup denies it to us
};

// The GPUs in the driver's files under /proc, in the order of the PCI bus. Unlike NVML and CUDA, those files show all
// of them from within a job's cgroup too. Nothing if the driver does not answer in time.
std::optional<std::vector<DriverGpu>> list_driver_gpus(const fs::path& sysroot, std::chrono::milliseconds limit);

}  // namespace sanity::slurm
