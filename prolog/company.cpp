#include "prolog/company.hpp"

#include <syslog.h>

#include <algorithm>

namespace sanity {

void excuse_busy_nodes(Findings& findings, const Slurm& slurm, const Job& job, bool mid_job) {
  const auto is_excusable = [](const Finding& finding) {
    return finding.verdict == Verdict::slow && !finding.device.starts_with("gpu");
  };
  if (job.id == 0 || std::ranges::none_of(findings, is_excusable)) return;
  std::set<std::string> busy(job.nodes.begin(), job.nodes.end());
  try {
    if (!mid_job) busy = slurm.busy_nodes(job);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u: %s", job.id, error.what());
  }
  for (Finding& finding : findings) {
    const Names concerned = finding.node.empty() ? finding.suspects : Names{finding.node};
    const auto is_busy = [&](const std::string& node) { return busy.contains(node); };
    if (!is_excusable(finding) || std::ranges::none_of(concerned, is_busy)) continue;
    finding.verdict = Verdict::warn;
    finding.summary += ", while other work ran there";
  }
}

}  // namespace sanity
