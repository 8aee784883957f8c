// The check `gpu`: a reading named "node", and one for each GPU in the order of the PCI bus.
#pragma once

#include "probes/workers/probe.hpp"

namespace sanity::probes {

void check_gpu(Probe& probe, const WorkOrder& order);

// Completes the GPUs found on the bus with the driver's view. A build has one of driver.cpp and no_driver.cpp.
void ask_driver(Probe& probe, const WorkOrder& order, Reading& node, Readings& gpus);

}  // namespace sanity::probes
