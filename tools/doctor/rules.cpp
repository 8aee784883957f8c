#include "tools/doctor/rules.hpp"

#include <algorithm>

namespace sanity {

Diagnostics judge_installation(const SlurmFacts& slurm, const HostFacts& host) {
  Diagnostics remarks;
  for (const Diagnostics& part :
       {judge_slurm_conf(slurm, host), judge_launching(slurm), judge_plugins(slurm, host), judge_host(host)}) {
    remarks.insert(remarks.end(), part.begin(), part.end());
  }
  std::ranges::stable_sort(remarks, std::greater<>(), &Diagnostic::gravity);
  return remarks;
}

}  // namespace sanity
