#pragma once

#include <memory>

#include "probes/team/group.hpp"

namespace sanity {

// Initialises MPI, which a process can do once. Throws unless the world has `size` ranks.
std::unique_ptr<Group> join_mpi_world(int size);

}  // namespace sanity
