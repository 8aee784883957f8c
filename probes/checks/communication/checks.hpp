#pragma once

#include "probes/checks/communication/exchanger.hpp"

namespace sanity {

// What every collective check is given.
struct Venue {
  const WorkOrder& order;
  Group& team;
  Exchanger& exchanger;
};

void check_connectivity(Probe& probe, const Venue& venue);
// allreduce, allgather, alltoall, multi-allreduce, and the all-reduce of one rail's worker.
void check_bandwidth(Probe& probe, const Venue& venue);
void check_rails(Probe& probe, const Venue& venue);

// Runs the probe's check, if it is one of those above.
void run_communication_check(Probe& probe, const Venue& venue);

// Notes the library and the network in the measurement's reading, and returns them as "NCCL 2.28.3 over Socket".
std::string note_transport(Probe& probe, const Venue& venue);

}  // namespace sanity
