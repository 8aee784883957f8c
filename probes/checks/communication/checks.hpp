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

// Notes in the measurement how this node's devices reach the others'.
void note_wiring(Probe& probe, const CollectiveContext& context);

template <void (*check)(Probe&, const CollectiveContext&)>
void with_wiring(Probe& probe, const CollectiveContext& context) {
  note_wiring(probe, context);
  check(probe, context);
}

inline constexpr auto communication_checks = std::to_array<CheckEntry<const CollectiveContext>>({
    {"connectivity", with_wiring<check_connectivity>},
    {"allreduce", with_wiring<check_bandwidth>},
    {"allgather", with_wiring<check_bandwidth>},
    {"alltoall", with_wiring<check_bandwidth>},
    {"multi-allreduce", with_wiring<check_bandwidth>},
    {"rails", with_wiring<check_rails>},
    {one_rail_check, check_bandwidth},
});

// What NCCL has chosen between nodes, once it has connected.
Transport chosen_transport();
// Notes the library, the network and NCCL's detours in the measurement, and returns them as "NCCL 2.28.3 over Socket".
std::string note_transport(Probe& probe, const CollectiveContext& context);

}  // namespace sanity::probes
