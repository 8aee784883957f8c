// Where a certification runs: in a job, outside any, or on this machine.
#pragma once

#include "base/process.hpp"
#include "tools/certify/evidence.hpp"
#include "tools/certify/options.hpp"
#include "tools/certify/outside_job.hpp"

namespace sanity::certify {

inline bool uses_slurm(const CertifyOptions& options) {
  return !options.nodes.empty() || !options.partition.empty();
}

struct AgentsPlan {
  Launch launch;                           // starts an agent on each node
  std::optional<NodesWanted> outside_job;  // these must be taken first
};

// Enters the chosen nodes in the evidence, and as lost those that can take no part. Throws InputError and Error.
AgentsPlan plan_agents(const Config& config, const CertifyOptions& options, Evidence& evidence);

}  // namespace sanity::certify
