// Collectives on the CPU.
#pragma once

#include <memory>

#include "probes/checks/communication/exchanger.hpp"

namespace sanity::probes {

// The same algorithms over MPI's messages and over TCP, so that the gate and root measure the same thing.
std::unique_ptr<Exchanger> make_host_exchanger(const Probe& probe);

}  // namespace sanity::probes
