// Without shared_dir, the nodes of a try agree on who tells of it by what they have all written to Slurm. These say
// whether it falls to the record's node, and add to the incident what Slurm knows of the others.
#pragma once

#include "core/policy/brake.hpp"
#include "core/policy/restart_log.hpp"
#include "tools/notify/incident.hpp"

namespace sanity::notify {

// The drains for one job come in waves, each as long as its first node waits; that node tells of the wave.
bool is_first_drained(Incident& incident, const Record& record, const NodeStates& states);
// True too if the restart log names no node for this try, as when the checks only observe.
bool is_first_in_restart_log(Incident& incident, const Record& record, const RestartLog& restart_log);

constexpr std::chrono::seconds gathering_time{5};

}  // namespace sanity::notify
