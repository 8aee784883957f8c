#pragma once

#include <string>
#include "base/descriptor.hpp"

namespace sanity::probes {

// Begins to connect to "address:port", where an IPv6 address may stand in brackets. The socket does not block, and
// its first use tells of a failure. With an interface, the traffic is held to it.
Descriptor dial(const std::string& endpoint, const std::string& interface = "");

// Listens on a free port of this address; of every address, if it is empty.
Descriptor listen_on(const std::string& address, const std::string& interface = "");
int port_of(const Descriptor& socket);

}  // namespace sanity::probes
