#pragma once

#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Each reading says what it is in facts["kind"]:
//   boot        facts: id
//   controller  numbers: uncorrected; facts: dimms, those with such errors
//   pages       numbers: corrupted_kb, and failures where the kernel counts them
//   mount       facts: state (mounted, missing, hung, broken, unknown), error
//   script      facts: state (exited, signalled, timed-out, not-started), text; numbers: status, seconds, drains
void check_host(Probe& probe, const WorkOrder& order);

}  // namespace sanity::probes
