#include "prolog/confirm.hpp"

#include <syslog.h>

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "core/blame.hpp"
#include "core/catalogue.hpp"
#include "core/decision.hpp"
#include "prolog/bench.hpp"

namespace sanity {
namespace {

std::string new_token() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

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

// With the default settings: a message size of the owner's choice could make healthy nodes look uneven.
Inquiry confirm_collectives(Crew& crew, const Occasion& occasion) {
  const auto& checks = occasion.plan.collectives;
  const Replies greetings = crew.ask({.task = Task::greet, .checks = checks});
  const auto run = [&](const std::vector<Names>& teams) {
    Command command{.task = Task::collect, .checks = checks};
    Measurements views;
    for (const Names& members : teams) {
      Team team{.size = static_cast<int>(members.size()), .rendezvous = {.token = new_token()}, .members = members};
      for (const std::string& node : members) {
        const Reply& greeting = greetings.at(node);
        team.rendezvous.endpoints.push_back(greeting.endpoint);
        views.insert(views.end(), greeting.measurements.begin(), greeting.measurements.end());
      }
      if (std::ranges::count(team.rendezvous.endpoints, "") == 0) command.teams.push_back(std::move(team));
    }
    std::ranges::move(measurements_in(crew.ask(command)), std::back_inserter(views));
    return views;
  };
  return investigate(occasion.job.nodes, Slurm(occasion.config).topology(), occasion.config.thresholds, run);
}

// The owner's other steps could hold the links or the cores on purpose, and so could the script in the middle of a job.
void excuse_busy_nodes(Findings& findings, const Occasion& occasion) {
  if (occasion.job.id == 0 || std::ranges::count(findings, Verdict::slow, &Finding::verdict) == 0) return;
  std::set<std::string> busy(occasion.job.nodes.begin(), occasion.job.nodes.end());
  try {
    if (!occasion.again) busy = Slurm(occasion.config).busy_nodes(occasion.job);
  } catch (const SlurmError& error) {
    syslog(LOG_WARNING, "job %u: %s", occasion.job.id, error.what());
  }
  for (Finding& finding : findings) {
    const Names concerned = finding.node.empty() ? finding.suspects : Names{finding.node};
    const auto is_busy = [&](const std::string& node) { return busy.contains(node); };
    if (finding.verdict != Verdict::slow || std::ranges::none_of(concerned, is_busy)) continue;
    finding.verdict = Verdict::warn;
    finding.summary += ", while other work ran there";
  }
}

}  // namespace

Confirmation confirm(Crew& crew, const Occasion& occasion) {
  Confirmation result;
  try {
    result.measurements = confirm_nodes(crew, occasion);
    result.findings = judge(result.measurements, occasion.config.thresholds);
    // A convicted node explains the accusation, and would only make the collectives fail too.
    if (occasion.plan.collectives.empty() || !decide(result.findings, occasion.plan, {}).drains.empty()) return result;
    Inquiry inquiry = confirm_collectives(crew, occasion);
    excuse_busy_nodes(inquiry.findings, occasion);
    std::ranges::move(inquiry.measurements, std::back_inserter(result.measurements));
    std::ranges::move(inquiry.findings, std::back_inserter(result.findings));
  } catch (const OutOfTime&) {
    result.findings.push_back(out_of_time(occasion.plan));
  }
  return result;
}

}  // namespace sanity
