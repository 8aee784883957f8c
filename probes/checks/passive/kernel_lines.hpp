// The kernel's own words for what the check `kernel-log` has sighted, which vendors ask for.
#pragma once

#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Gives the reading of each sighting about hardware the facts `line`, its first message, and `lines`: that, the rest of
// its report, and its last message. They name no process. A healthy node's log is not read again.
void quote_kernel_lines(Probe& probe, const WorkOrder& order);

}  // namespace sanity::probes
