// Pure judgement of the facts. What is right gets no diagnostic.
#pragma once

#include "tools/doctor/diagnostic.hpp"
#include "tools/doctor/facts.hpp"

namespace sanity::doctor {

// What becomes of a node that fails its checks now.
enum class Enforcing : std::uint8_t { yes, partly, no };
SANITY_NAMES(Enforcing, "yes", "partly", "no")

// As far as the configuration and the brake decide it.
Enforcing enforcing_of(const SlurmFacts& slurm, const HostFacts& host);

Diagnostics judge_slurm_conf(const SlurmFacts& slurm, const HostFacts& host);
// The settings that get in the way of root's own checks.
Diagnostics judge_launching(const SlurmFacts& slurm);
// plugstack.conf, the plugin itself, and srun's MPI plugins.
Diagnostics judge_plugins(const SlurmFacts& slurm, const HostFacts& host);
// The configuration, and all that keeps the checks from acting.
Diagnostics judge_policy(const SlurmFacts& slurm, const HostFacts& host);
// Files and libraries.
Diagnostics judge_host(const HostFacts& host);

// All of them, the gravest first.
Diagnostics judge_installation(const SlurmFacts& slurm, const HostFacts& host);

}  // namespace sanity::doctor
