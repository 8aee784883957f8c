// The checks of collectives.
#pragma once

#include "probes/checks/communication/exchanger.hpp"
#include "probes/transport/collectives.hpp"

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

constexpr auto communication_checks = std::to_array<CheckEntry<const CollectiveContext>>({
    {"connectivity", check_connectivity},
    {"allreduce", check_bandwidth},
    {"allgather", check_bandwidth},
    {"alltoall", check_bandwidth},
    {"multi-allreduce", check_bandwidth},
    {"rails", check_rails},
    {one_rail_check, check_bandwidth},
});

// Notes the library and the network in the measurement's reading, and returns them as "NCCL 2.28.3 over Socket".
std::string note_transport(Probe& probe, const CollectiveContext& context);

}  // namespace sanity::probes
