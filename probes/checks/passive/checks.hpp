// The passive checks that need no GPU library. Each only reads, and core/judge/rules judges its readings.
#pragma once

#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Its readings are a LogState of core/judge/kernel_log/sighting.hpp.
void check_kernel_log(Probe& probe, const WorkOrder& order);
// One reading for each RDMA port.
void check_fabric(Probe& probe, const WorkOrder& order);
// Each reading says what it is in facts["kind"]:
//   boot        facts: id
//   controller  numbers: uncorrected; facts: dimms, those with such errors
//   pages       numbers: corrupted_kb, and failures where the kernel counts them
//   mount       facts: state (mounted, missing, hung, broken, unknown), error
//   script      facts: state (exited, signalled, timed-out, not-started), text; numbers: status, seconds, drains
void check_host(Probe& probe, const WorkOrder& order);

inline constexpr auto passive_checks = std::to_array<CheckEntry<const WorkOrder>>({
    {"kernel-log", check_kernel_log},
    {"fabric", check_fabric},
    {"host", check_host},
});

}  // namespace sanity::probes
