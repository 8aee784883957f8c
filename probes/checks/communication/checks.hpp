#pragma once

#include "probes/checks/communication/exchanger.hpp"

namespace sanity::probes {

// What every collective check is given.
struct CollectiveContext {
  const WorkOrder& order;
  Group& team;
  Exchanger& exchanger;
};

void check_connectivity(Probe& probe, const CollectiveContext& context);
// allreduce, allgather, alltoall, multi-allreduce, and the all-reduce of one rail's worker.
void check_bandwidth(Probe& probe, const CollectiveContext& context);
void check_rails(Probe& probe, const CollectiveContext& context);

// Runs the probe's check, if it is one of those above.
void run_communication_check(Probe& probe, const CollectiveContext& context);

// Notes the library and the network in the measurement's reading, and returns them as "NCCL 2.28.3 over Socket".
std::string note_transport(Probe& probe, const CollectiveContext& context);

}  // namespace sanity::probes
