// Schedules copies between GPUs, and attributes each failure to one of them. A GPU is its index in `labels`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "probes/workers/probe.hpp"

namespace sanity::probes {

struct PeerCopy {
  int from = 0;
  int to = 0;
  Outcome outcome = Outcome::verified;
  std::string detail;
  double gb_per_s = 0;
};

// Each linked pair in both directions, one copy at a time, so that none slows another. `copy` gives the rate or throws
// ProbeFailure. Any failure but a wrong result leaves the contexts in doubt, and ends the copies.
std::vector<PeerCopy> copy_over_mesh(int gpus, const std::function<bool(int, int)>& linked,
                                     const std::function<double(int, int)>& copy);

// Ends the probe of one GPU.
void conclude_mesh(Probe& probe, int gpu, const std::vector<std::string>& labels, const std::vector<PeerCopy>& copies);

}  // namespace sanity::probes
