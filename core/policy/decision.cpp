#include "core/policy/decision.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "core/policy/job_action.hpp"

namespace sanity::inline core {
namespace {

bool counts_as_failure(const Finding& finding, const Plan& plan) {
  return is_failure(finding.verdict) ||
         (finding.verdict == Verdict::inconclusive && plan.on_inconclusive == OnInconclusive::fail);
}

// Worst first. What a user could have caused comes last, since the first is quoted in notifications.
Findings failures_of(const Findings& findings, const Plan& plan) {
  Findings failures;
  std::ranges::copy_if(findings, std::back_inserter(failures),
                       [&](const Finding& finding) { return counts_as_failure(finding, plan); });
  std::ranges::stable_sort(failures, std::greater<>(),
                           [](const Finding& finding) { return std::pair(!finding.by_user, weight_of(finding)); });
  return failures;
}

std::vector<Drain> drains_of(const Findings& failures, const JobStanding& job) {
  std::map<std::string, DrainReason> by_node;
  for (const Finding& finding : failures) {
    if (!is_failure(finding.verdict) || finding.node.empty()) continue;
    const auto [own, first] =
        by_node.try_emplace(finding.node, DrainReason{.worst = finding, .certify = job.certify, .job = job.id});
    if (!first) ++own->second.others;
  }
  std::vector<Drain> drains;
  for (auto& [node, reason] : by_node) {
    drains.push_back({node, format_drain_reason(reason)});
    reason.brief = true;
    drains.back().short_reason = format_drain_reason(reason);
  }
  return drains;
}

// Hardware does not break everywhere at once; a wrong floor or a bad library does.
bool nearly_all_alike(const Findings& failures, std::size_t node_count) {
  std::map<std::pair<std::string, Verdict>, std::set<std::string>> nodes;
  for (const Finding& finding : failures) {
    if (is_failure(finding.verdict) && !finding.node.empty())
      nodes[{finding.check, finding.verdict}].insert(finding.node);
  }
  return std::ranges::any_of(nodes, [&](const auto& alike) { return is_nearly_all(alike.second.size(), node_count); });
}

void only_observe(Decision& decision) {
  std::vector<std::string> actions;
  actions.reserve(decision.drains.size() + 1);
  for (const Drain& drain : decision.drains) actions.push_back("drained " + drain.node);
  if (decision.action != JobAction::ran) actions.push_back(fmt::format("{} the job", name_of(decision.action)));
  decision.notes = {"The checks only observe here, so the job runs."};
  if (!actions.empty()) decision.notes.push_back("Enforcing would have " + printable(join(actions), 300) + ".");
  decision.drains.clear();
  decision.avoid.clear();
  decision.only_observed = true;
  decision.action = JobAction::ran;
}

}  // namespace

bool fails(const Findings& findings, const Plan& plan) {
  return std::ranges::any_of(findings, [&](const Finding& finding) { return counts_as_failure(finding, plan); });
}

Decision decide(const Findings& findings, const Plan& plan, const JobStanding& job) {
  Findings failures = failures_of(findings, plan);
  if (failures.empty()) return {};
  const auto is_observed = [&](const Finding& finding) { return std::ranges::count(plan.observed, finding.check) > 0; };
  const bool observing = plan.mode == Mode::observe || std::ranges::all_of(failures, is_observed);
  if (!observing) std::erase_if(failures, is_observed);

  const Finding& worst = failures.front();
  Decision decision{.drains = drains_of(failures, job), .reason = headline_with_node(worst)};
  if (failures.size() > 1) decision.reason += fmt::format(", +{} more", failures.size() - 1);
  if (nearly_all_alike(failures, job.node_count)) {
    decision.drains.clear();
    decision.nearly_all_alike = true;
    decision.notes.emplace_back(
        "Nearly every node failed alike, which points at the check or the site: none is drained.");
  }
  if (job.brake_tripped || job.cannot_drain) decision.drains.clear();
  choose_action(decision, failures, plan, job);
  if (observing) only_observe(decision);
  return decision;
}

bool halts(const Findings& findings, const Plan& plan) {
  return decide(findings, plan, {}).action != JobAction::ran;
}

Finding out_of_time(const Plan& plan) {
  return {.verdict = Verdict::fault,
          .reason = Reason::timed_out,
          .detail = fmt::format("the checks took longer than {} s (--sanity-check-timeout)", plan.timeout.count()),
          .by_user = true};
}

}  // namespace sanity::inline core
