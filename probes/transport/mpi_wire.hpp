// Messages between a team's workers, over MPI.
#pragma once

#include <memory>

#include "probes/transport/wire.hpp"

namespace sanity::probes {

// Initialises MPI, which a process can do once. Throws unless the world is the whole team.
std::unique_ptr<Wire> join_mpi_world(const Team& team);

}  // namespace sanity::probes
