#pragma once

#include <string>
#include <vector>

#include "core/decision.hpp"
#include "prolog/slurm.hpp"

namespace sanity {

struct DrainResult {
  std::vector<std::string> drained;
  std::vector<std::string> already_out;  // their reasons stay as they are
  std::vector<std::string> spared;       // by the brake
};

// Drains as many of the nodes as the brake allows, however many others are doing the same. Throws SlurmError.
DrainResult drain_nodes(const Slurm& slurm, const Brake& brake, std::time_t released_at, std::vector<Drain> drains);

}  // namespace sanity
