// TCP connections, each made on first use, for when one dead rank must not end the others, as it does under MPI.
// Every endpoint must be listening already. A team of one uses neither the rendezvous nor the listener.
#pragma once

#include <memory>

#include "probes/transport/wire.hpp"

namespace sanity::probes {

std::unique_ptr<Wire> join_by_tcp(const Team& team, int listener, const std::string& interface = "");

}  // namespace sanity::probes
