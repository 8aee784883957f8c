// The main loop of a worker that belongs to a team.
#pragma once

#include <functional>

#include "probes/transport/group.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

// The only check of a worker that `rails` has started. Its order names the interface that it is held to, if any.
constexpr std::string_view one_rail_check = "one-rail";

constexpr const char* waiting_for_others = "the wait for the other nodes";

// The work of a collective worker: finds the node's device, joins the team, runs each check of the order through
// `run`, and leaves. Members that fail alone exit at once, which is how the others learn of it.
void run_collectives(const WorkOrder& order, const std::function<Device()>& find_device,
                     const std::function<void(Probe&, Group&)>& run);

}  // namespace sanity::probes
