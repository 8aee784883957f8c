// A burn with all-reduces across the team and checkpoints beside it, as in training. It is a phase of certify.
#pragma once

#include "probes/checks/communication/exchanger.hpp"
#include "probes/checks/endurance/burn.hpp"

namespace sanity::probes {

bool is_combined_load(const WorkOrder& order);

// Each device multiplies at its own pace, and waits for no all-reduce. It sends a measurement of `burn` for each
// device and one of `storage` for the checkpoints; the probe gets the node's view of the all-reduces.
//
// No all-reduce runs while a device of the team prepares. `burn` must not free its device's memory as it ends, and
// must not use the exchanger's streams.
void check_combined_load(Probe& probe, Group& team, Exchanger& exchanger, const std::vector<Device>& devices,
                         const DeviceBurn& burn);

}  // namespace sanity::probes
