// Asks the nodes about themselves, for `doctor --nodes`.
#pragma once

#include <string>

#include "tools/doctor/facts.hpp"
#include "tools/doctor/node_answers.hpp"

namespace sanity::doctor {

// What this host says of itself when the nodes are compared.
NodeAnswer describe(const SlurmFacts& slurm, const HostFacts& host);

struct Round {
  std::size_t answered = 0;
  Diagnostics diagnostics;
};

// Asks these nodes, or all, and compares them with each other and this host. It needs root. Throws InputError.
Round ask_nodes(const SlurmFacts& slurm, const HostFacts& host, const std::string& hostlist);

}  // namespace sanity::doctor
