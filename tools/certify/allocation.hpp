// The job that a certification runs in.
#pragma once

#include "base/process.hpp"
#include "tools/certify/evidence.hpp"
#include "tools/certify/options.hpp"

namespace sanity::certify {

inline bool uses_slurm(const CertifyOptions& options) {
  return !options.nodes.empty() || !options.partition.empty();
}

// Enters the chosen nodes in the evidence, those that are out of service as lost, and returns what starts an agent
// on each of the others: a job of its own, or a process on this machine. Throws InputError and Error.
Launch plan_agents(const Config& config, const CertifyOptions& options, Evidence& evidence);

}  // namespace sanity::certify
