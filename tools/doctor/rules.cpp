#include "tools/doctor/rules.hpp"

#include <algorithm>

namespace sanity::doctor {

Diagnostics judge_installation(const SlurmFacts& slurm, const HostFacts& host) {
  Diagnostics diagnostics;
  for (const Diagnostics& part : {judge_slurm_conf(slurm, host), judge_launching(slurm), judge_plugins(slurm, host),
                                  judge_policy(slurm, host), judge_host(host)}) {
    diagnostics.insert(diagnostics.end(), part.begin(), part.end());
  }
  std::ranges::stable_sort(diagnostics, std::greater<>(), &Diagnostic::severity);
  return diagnostics;
}

}  // namespace sanity::doctor
