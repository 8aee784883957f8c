#include "engine/other_work.hpp"

#include <syslog.h>

#include <algorithm>

#include "core/policy/claims.hpp"

namespace sanity::engine {

void excuse_busy_nodes(Findings& findings, slurm::Scheduler& slurm, const Job& job, bool mid_job) {
  if (job.id == 0 || std::ranges::none_of(findings, load_can_cause)) return;
  std::set<std::string> busy(job.nodes.begin(), job.nodes.end());
  bool known = true;
  try {
    if (!mid_job) busy = slurm.busy_nodes(job);
  } catch (const slurm::Error& error) {
    // The node may have been busy, so it is not drained. It may not have been, so the job does not run there.
    syslog(LOG_WARNING, "job %u: %s", job.id, error.what());
    known = false;
  }
  for (Finding& finding : findings) {
    const Names concerned = finding.node.empty() ? finding.suspects : Names{finding.node};
    const auto is_busy = [&](const std::string& node) { return busy.contains(node); };
    // A failure that names no node is one of the whole job.
    if (!load_can_cause(finding) || std::ranges::none_of(concerned.empty() ? job.nodes : concerned, is_busy)) continue;
    if (known && finding.verdict == Verdict::slow) {
      finding.verdict = Verdict::warn;
    } else {
      make_suspect(finding);
    }
    if (known) finding.excuse = Excuse::other_work;
  }
}

}  // namespace sanity::engine
