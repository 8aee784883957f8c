#include "core/policy/decision.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/policy/job_action.hpp"

namespace sanity::inline core {
namespace {

bool counts_as_failure(const Finding& finding, const Plan& plan) {
  return is_failure(finding.verdict) ||
         (finding.verdict == Verdict::inconclusive && plan.on_inconclusive == OnInconclusive::fail);
}

// A GPU that is not ready can also make an active check slow, hang or fail, on itself or in a collective. It causes
// no wrong result, and nothing that a passive check reads.
bool explains_failure(const Finding& unready, const Finding& other) {
  // A site's script that gave no answer says nothing of the GPUs.
  if (unready.check == "host") return false;
  const Check* check = look_up_check(other.check);
  if (check == nullptr || check->kind == CheckKind::passive || other.reason == Reason::wrong_result) return false;
  return !other.node.empty() && other.node == unready.node && !is_not_ready(other) &&
         (!other.on_gpu || unready.device.empty() || other.device == unready.device);
}

Findings unexplained_by_unready(Findings failures) {
  std::multimap<std::string, Finding> unready;
  for (const Finding& finding : failures) {
    if (is_not_ready(finding)) unready.emplace(finding.node, finding);
  }
  std::erase_if(failures, [&](const Finding& finding) {
    const auto [first, last] = unready.equal_range(finding.node);
    return std::any_of(first, last, [&](const auto& entry) { return explains_failure(entry.second, finding); });
  });
  return failures;
}

void note_unready_in_service(Decision& decision, const Findings& failures) {
  std::set<std::string> nodes;
  for (const Finding& finding : failures) {
    if (is_not_ready(finding) && !finding.node.empty()) nodes.insert(finding.node);
  }
  for (const Drain& drain : decision.drains) nodes.erase(drain.node);
  if (nodes.empty()) return;
  decision.notes.push_back(fmt::format("Not ready for jobs, but not drained, since the hardware may be sound: {}.",
                                       printable(join(nodes), 200)));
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
  for (const Drain& drain : decision.drains) {
    actions.push_back("drained " + drain.node);
    decision.would_drain.push_back(drain.node);
  }
  decision.would_do = decision.action;
  if (decision.action != JobAction::ran) actions.push_back(fmt::format("{} the job", name_of(decision.action)));
  decision.notes = {"The site only reports failures here, so the job runs."};
  if (!actions.empty())
    decision.notes.push_back("With enforcement on, sanity-check would have " + printable(join(actions), 300) + ".");
  decision.drains.clear();
  decision.avoid.clear();
  decision.only_observed = true;
  decision.action = JobAction::ran;
}

}  // namespace

// What a user could have caused comes last, since the first is quoted in notifications, and broken
// hardware comes before hardware that is not ready.
Findings failures_of(const Findings& findings, const Plan& plan) {
  Findings failures;
  std::ranges::copy_if(findings, std::back_inserter(failures),
                       [&](const Finding& finding) { return counts_as_failure(finding, plan); });
  std::ranges::stable_sort(failures, std::greater<>(), [](const Finding& finding) {
    return std::tuple(!finding.by_user, is_failure(finding.verdict), !is_not_ready(finding), weight_of(finding));
  });
  return failures;
}

bool fails(const Findings& findings, const Plan& plan) {
  return std::ranges::any_of(findings, [&](const Finding& finding) { return counts_as_failure(finding, plan); });
}

Decision decide(const Findings& findings, const Plan& plan, const JobStanding& job) {
  Findings failures = failures_of(findings, plan);
  if (failures.empty()) return {};
  const auto is_observed = [&](const Finding& finding) { return std::ranges::count(plan.observed, finding.check) > 0; };
  const bool observing = plan.mode == Mode::observe || std::ranges::all_of(failures, is_observed);
  if (!observing) std::erase_if(failures, is_observed);

  Findings causes = unexplained_by_unready(failures);
  Decision decision{.reason = headline_with_node(causes.front())};
  if (failures.size() > 1) decision.reason += fmt::format(", +{} more", failures.size() - 1);
  if (!plan.drain_if_not_ready) std::erase_if(causes, is_not_ready);
  decision.drains = drains_of(causes, job);
  if (!plan.drain_if_not_ready) note_unready_in_service(decision, failures);
  if (nearly_all_alike(causes, job.node_count)) {
    decision.drains.clear();
    decision.nearly_all_alike = true;
    decision.notes.emplace_back(
        "Nearly every node failed in the same way, so the check or a setting is the likely cause. None is drained.");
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
