// Slurm's own list of a node's GPUs, into which SLURM_JOB_GPUS points. No command shows that list to a prolog, so it is
// built again here, by the rules of slurmd's gres/gpu plugin.
#pragma once

#include <stdexcept>
#include <vector>

#include "slurm/driver_gpus.hpp"
#include "slurm/gres_conf.hpp"

namespace sanity::slurm {

// The list cannot be known. The message says why.
struct UnknownGpuOrder : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct GresPlace {
  std::vector<int> minors;  // none if its files are not an NVIDIA GPU's
  bool mig = false;

  bool operator==(const GresPlace&) const = default;
};

using GresPlaces = std::vector<GresPlace>;

// Where AutoDetect=nvml puts MIG instances: in their GPU's place up to Slurm 22.05, and after all whole GPUs since.
enum class MigOrder : std::uint8_t { in_place, last };

// Without AutoDetect.
GresPlaces places_as_listed(const NodeGres& gres);

// With AutoDetect=nvml or AutoDetect=nvidia. Throws UnknownGpuOrder.
GresPlaces places_as_detected(const NodeGres& gres, std::vector<DriverGpu> found, MigOrder mig_order);

}  // namespace sanity::slurm
