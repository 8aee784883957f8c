#pragma once

#include <functional>

#include "probes/team/group.hpp"
#include "probes/worker/probe.hpp"

namespace sanity {

// The work of a collective worker: finds the node's device, joins the team, runs each check of the order through
// `run`, and leaves. Members that fail alone exit at once, which is how the others learn of it.
void run_collectives(const WorkOrder& order, const std::function<Device()>& find_device,
                     const std::function<void(Probe&, Group&)>& run);

}  // namespace sanity
