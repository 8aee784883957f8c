// NVML's view of a GPU's health.
#pragma once

#include "probes/devices/nvml/queries.hpp"

namespace sanity::probes::nvml {

// What is asked of every GPU: whether it answers, what it is, and who uses it.
void read_presence(GpuQueries& gpu);

// What is asked of the job's own GPUs besides.
void read_health(GpuQueries& gpu);

}  // namespace sanity::probes::nvml
