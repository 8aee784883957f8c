#include "core/policy/claims.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/catalogue/catalogue.hpp"
#include "core/policy/seeds.hpp"

namespace sanity::inline core {
namespace {

bool has_repeated(const Findings& roots, const Finding& claim) {
  bool measured = false;
  for (const Finding& finding : roots) {
    const bool same_place = claim.node.empty() || finding.node.empty() || finding.node == claim.node;
    if (finding.check != claim.check || !same_place) continue;
    if (finding.verdict == Verdict::inconclusive) return false;
    measured = measured || finding.verdict != Verdict::skipped;
  }
  return measured;
}

}  // namespace

Findings as_claims(Findings reported, const Plan& plan, const std::vector<std::string>& job_nodes) {
  const std::set<std::string> nodes(job_nodes.begin(), job_nodes.end());
  std::erase_if(reported, [&](const Finding& finding) {
    return std::ranges::count(plan.node_checks, finding.check) + std::ranges::count(plan.collectives, finding.check) ==
           0;
  });
  for (Finding& claim : reported) {
    for (std::string* text : {&claim.device, &claim.detail, &claim.place, &claim.drill}) *text = printable(*text, 300);
    if (!nodes.contains(claim.node)) claim.node.clear();
    std::erase_if(claim.suspects, [&](const std::string& node) { return !nodes.contains(node); });
    claim.references.clear();
    if (!has_valid_seed(claim)) claim.seed.reset();
    claim.measured_by = MeasuredBy::user;
    claim.by_user = true;
  }
  return reported;
}

Findings standing_claims(const Findings& claims, const Findings& roots) {
  // Root stops at the first failure that it finds, which explains the others.
  const bool explained = is_failure(overall(roots));
  Findings standing;
  for (Finding claim : claims) {
    if (find_check(claim.check).scope == Scope::owner) {
      claim.suspects.clear();
    } else if (is_failure(claim.verdict) && !explained && !has_repeated(roots, claim)) {
      claim.blame = Blame::unconfirmed;
      if (!claim.node.empty()) claim.place.insert(0, claim.node + " ");
      if (!claim.node.empty()) claim.suspects = {claim.node};
    } else {
      continue;
    }
    claim.node.clear();
    standing.push_back(std::move(claim));
  }
  return standing;
}

bool load_can_cause(const Finding& finding) {
  if (!is_failure(finding.verdict) || finding.check.empty() || finding.on_gpu) return false;
  // A flooded link loses packets, so its collectives hang or lose their connections.
  const bool cut_off = finding.reason == Reason::hung || finding.reason == Reason::device_error;
  return finding.verdict == Verdict::slow || (cut_off && is_joint(finding.check));
}

void make_suspect(Finding& finding) {
  finding.by_user = true;
  if (finding.node.empty()) return;
  finding.blame = Blame::undecided;
  finding.place.insert(0, finding.node + " ");
  finding.suspects = {std::exchange(finding.node, "")};
}

void mark_inconclusive_by_user(Findings& findings) {
  for (Finding& finding : findings) finding.by_user = finding.by_user || finding.verdict == Verdict::inconclusive;
}

}  // namespace sanity::inline core
