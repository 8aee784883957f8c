#include "engine/confirm.hpp"

#include <algorithm>

#include "core/blame/blame.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/decision.hpp"
#include "engine/node/runner.hpp"
#include "engine/other_work.hpp"

namespace sanity {
namespace {

std::vector<std::string> unsettled(const Findings& findings) {
  std::vector<std::string> checks;
  for (const Finding& finding : findings) {
    if (finding.verdict == Verdict::slow || finding.verdict == Verdict::inconclusive) checks.push_back(finding.check);
  }
  return expand_checks(checks);
}

// Every node is retested, not only the suspect, so that its peers are measured under the same conditions.
Measurements confirm_nodes(Crew& crew, const Occasion& occasion) {
  const Plan& plan = occasion.plan;
  const auto ask = [&](Task task, const std::vector<std::string>& checks) {
    return measurements_in(crew.ask({.task = task, .checks = checks, .settings = plan.settings}));
  };
  Measurements first = ask(occasion.again ? Task::measure : Task::survey, plan.node_checks);
  const auto checks = unsettled(judge(first, occasion.config.thresholds));
  if (checks.empty()) return first;
  const Measurements second = ask(Task::measure, checks);
  Measurements merged = merge_retest(std::move(first), second);

  // A device that only the retest could measure has not been slow twice yet.
  const bool doubtful = std::ranges::any_of(merged, &Measurement::unconfirmed);
  const auto still_slow = checks_to_retest(judge(second, occasion.config.thresholds));
  if (!doubtful || still_slow.empty() || is_failure(overall(judge(merged, occasion.config.thresholds)))) return merged;
  std::erase_if(merged, [&](const Measurement& kept) { return std::ranges::count(checks, kept.check) > 0; });
  std::ranges::move(merge_retest(second, ask(Task::measure, still_slow)), std::back_inserter(merged));
  return merged;
}

std::vector<std::string> played_in(const Plan& plan, std::initializer_list<Arena> arenas) {
  std::vector<std::string> checks = plan.collectives;
  std::erase_if(checks,
                [&](const std::string& check) { return std::ranges::count(arenas, find_check(check).arena) == 0; });
  return checks;
}

// An srun reaches root through a task of the owner's own, which may be loading the node. Root then convicts only for
// what no load can cause, or what the prolog saw before any task ran. In the middle of a job it convicts for nothing.
void spare_beside_owner(Findings& findings, const Occasion& occasion, bool over_links) {
  if (occasion.job.id == 0 || (occasion.job.batch && !occasion.again)) return;
  mark_inconclusive_by_user(findings);
  for (Finding& finding : findings) {
    if (occasion.again ? is_failure(finding.verdict) : over_links && load_can_cause(finding)) make_suspect(finding);
  }
}

void examine(Crew& crew, const Occasion& occasion, Confirmation& result) {
  const auto& [config, job, plan, again] = occasion;
  // A convicted node explains the accusation, and would only make what follows fail too.
  const auto convicts = [&](Inquiry inquiry, bool over_links) {
    excuse_busy_nodes(inquiry.findings, waiting_slurm(occasion.config), occasion.job, occasion.again);
    const bool named = !decide(inquiry.findings, occasion.plan, {}).drains.empty();
    spare_beside_owner(inquiry.findings, occasion, over_links);
    std::ranges::move(inquiry.measurements, std::back_inserter(result.measurements));
    std::ranges::move(inquiry.findings, std::back_inserter(result.findings));
    return named || crew.is_out_of_time();
  };
  // A message size of the owner's choice could make healthy nodes look uneven. A retest's settings are root's own.
  const Settings settings = job.id == 0 ? plan.settings : Settings();

  const Measurements own = confirm_nodes(crew, occasion);
  if (convicts({judge(own, config.thresholds), own}, false)) return;

  const auto singly = played_in(plan, {Arena::singly, Arena::singly_and_pairs});
  if (!singly.empty() &&
      convicts(examine_singly(job.nodes, config.thresholds, teams_over_tcp(crew, singly, settings)), true))
    return;

  const auto paired =
      job.nodes.size() > 1 ? played_in(plan, {Arena::pairs, Arena::singly_and_pairs}) : played_in(plan, {Arena::pairs});
  if (paired.empty()) return;
  const Topology topology = Slurm(config).topology();
  convicts(investigate(job.nodes, topology, config.thresholds, teams_over_tcp(crew, paired, settings)), true);
}

}  // namespace

Confirmation confirm(Crew& crew, const Occasion& occasion) {
  Confirmation result;
  try {
    examine(crew, occasion, result);
  } catch (const std::exception& error) {
    // What was found so far stands.
    result.findings.push_back({.summary = printable(error.what(), 200)});
  }
  if (crew.is_out_of_time() || !occasion.plan.settings.empty()) mark_inconclusive_by_user(result.findings);
  return result;
}

}  // namespace sanity
