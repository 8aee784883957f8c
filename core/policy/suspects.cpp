#include "core/policy/suspects.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {

Findings suspects_after(const Findings& roots, const Findings& claimed, const std::vector<std::string>& job_nodes) {
  constexpr std::size_t most = 16;
  Findings suspects;
  std::set<std::pair<std::string, std::string>> named;
  const auto suspect = [&](Finding finding) {
    // Only a check that root can repeat could ever clear the node.
    if (finding.check.empty() || find_check(finding.check).scope == Scope::owner) return;
    const auto nodes = finding.node.empty() ? std::exchange(finding.suspects, {}) : std::vector{finding.node};
    for (const std::string& node : nodes) {
      if (suspects.size() == most || std::ranges::count(job_nodes, node) == 0 ||
          !named.emplace(node, finding.check).second)
        continue;
      suspects.emplace_back(finding).node = node;
    }
  };
  for (const Finding& finding : roots) {
    const bool low = finding.reason == Reason::slow || finding.reason == Reason::slow_link;
    const bool excused = low && !is_failure(finding.verdict);
    if (excused || (is_failure(finding.verdict) && finding.node.empty())) suspect(finding);
  }
  for (const Finding& claim : claimed) {
    const bool repeated = std::ranges::count(roots, claim.check, &Finding::check) > 0;
    if (repeated && !is_failure(overall(roots)) && claim.reason == Reason::wrong_result) suspect(claim);
  }
  return suspects;
}

}  // namespace sanity::inline core
