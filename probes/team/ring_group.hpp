#pragma once

#include <memory>

#include "core/work.hpp"
#include "probes/team/group.hpp"

namespace sanity {

// A ring of TCP connections, for when one dead rank must not end the others, as it does under MPI.
// Every endpoint must be listening already. A team of one uses neither the rendezvous nor the listener.
std::unique_ptr<Group> join_ring(const Team& team, int listener);

}  // namespace sanity
