// The check `overlap`.
#pragma once

#include "probes/checks/communication/exchanger_cuda.hpp"

namespace sanity::probes {

void check_overlap(Probe& probe, Group& team, Communicators& nccl, NcclExchanger& exchanger);

}  // namespace sanity::probes
