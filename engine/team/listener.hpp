#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace sanity::engine {

struct Listener {
  Descriptor socket;
  std::string endpoint;  // "address:port", as other nodes reach it
};

// On a free port of the interface, or of the host's own name if none is given. Throws std::exception.
Listener listen_on(const std::string& interface);

}  // namespace sanity::engine
