// Whether Slurm runs our prolog, epilog and sweep, and how to add them to what the site runs without losing any of
// that.
#pragma once

#include "tools/doctor/diagnostic.hpp"
#include "tools/doctor/facts.hpp"

namespace sanity::doctor {

struct Hook {
  const char* key;
  const char* program;
  Severity if_absent;
  const char* loss;
};

constexpr Hook prolog_hook = {"Prolog", "prolog", Severity::mistake, "no node is checked before a job"};
constexpr Hook epilog_hook = {"Epilog", "epilog", Severity::warning,
                              "what breaks under a job is found only by the next one"};
constexpr Hook sweep_hook = {"HealthCheckProgram", "sweep", Severity::note,
                             "idle nodes are checked only where sanity-checkd runs"};

// Nothing if Slurm runs our program, once.
std::optional<Diagnostic> judge_hook(const Hook& hook, const SlurmConf& conf, const SlurmFacts& slurm,
                                     const HostFacts& host);

}  // namespace sanity::doctor
