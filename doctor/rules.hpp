#pragma once

#include "doctor/facts.hpp"
#include "doctor/remark.hpp"

// Pure judgement of the facts. What is right gets no remark.
namespace sanity {

Remarks judge_slurm_conf(const SlurmFacts& slurm, const HostFacts& host);
// plugstack.conf, the plugin itself, and srun's MPI plugins.
Remarks judge_plugins(const SlurmFacts& slurm, const HostFacts& host);
// The configuration, files and libraries.
Remarks judge_host(const HostFacts& host);

// All of them, the gravest first.
Remarks judge_installation(const SlurmFacts& slurm, const HostFacts& host);

}  // namespace sanity
