#include "prolog/confirm.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "core/blame.hpp"
#include "core/catalogue.hpp"
#include "core/decision.hpp"
#include "prolog/bench.hpp"
#include "prolog/company.hpp"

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

std::vector<std::string> played_in(const Plan& plan, std::initializer_list<Arena> arenas) {
  std::vector<std::string> checks = plan.collectives;
  std::erase_if(checks,
                [&](const std::string& check) { return std::ranges::count(arenas, find_check(check).arena) == 0; });
  return checks;
}

// With the default settings: a message size of the owner's choice could make healthy nodes look uneven.
RunTeams teams_of(Crew& crew, const std::vector<std::string>& checks) {
  const Replies greetings = crew.ask({.task = Task::greet, .checks = checks});
  return [&crew, checks, greetings](const std::vector<Names>& teams) {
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
}

// An srun reaches root through a task of the owner's own, which may be flooding a link. The job still fails, and the
// idle sweep has the last word.
void doubt_slow_links(Findings& findings) {
  for (Finding& finding : findings) {
    if (finding.verdict != Verdict::slow || finding.node.empty()) continue;
    finding.summary = fmt::format("{}{} {}", undecided_lead, finding.node, finding.summary);
    finding.suspects = {std::exchange(finding.node, "")};
  }
}

}  // namespace

Confirmation confirm(Crew& crew, const Occasion& occasion) {
  const auto& [config, job, plan, again] = occasion;
  const Slurm slurm(config);
  Confirmation result;
  // A convicted node explains the accusation, and would only make what follows fail too.
  const auto convicts = [&](Inquiry inquiry, bool over_links = false) {
    excuse_busy_nodes(inquiry.findings, slurm, occasion.job, occasion.again);
    if (over_links && occasion.job.id != 0 && !occasion.job.batch) doubt_slow_links(inquiry.findings);
    std::ranges::move(inquiry.measurements, std::back_inserter(result.measurements));
    std::ranges::move(inquiry.findings, std::back_inserter(result.findings));
    return !decide(result.findings, occasion.plan, {}).drains.empty();
  };
  try {
    const Measurements own = confirm_nodes(crew, occasion);
    if (convicts({judge(own, config.thresholds), own})) return result;

    const auto singly = played_in(plan, {Arena::singly, Arena::singly_and_pairs});
    if (!singly.empty() && convicts(examine_singly(job.nodes, config.thresholds, teams_of(crew, singly))))
      return result;

    const auto paired = job.nodes.size() > 1 ? played_in(plan, {Arena::pairs, Arena::singly_and_pairs})
                                             : played_in(plan, {Arena::pairs});
    if (!paired.empty())
      convicts(investigate(job.nodes, slurm.topology(), config.thresholds, teams_of(crew, paired)), true);
  } catch (const OutOfTime&) {
    result.findings.push_back(out_of_time(plan));
  }
  return result;
}

}  // namespace sanity
