#pragma once

#include "probes/workers/probe.hpp"

namespace sanity::probes {

// One reading for each RDMA port, from sysfs.
void check_fabric(Probe& probe, const WorkOrder& order);

}  // namespace sanity::probes
