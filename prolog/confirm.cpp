#include "prolog/confirm.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "core/catalogue.hpp"
#include "core/decision.hpp"
#include "prolog/bench.hpp"
#include "prolog/crew.hpp"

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

Measurements confirm_collectives(Crew& crew, const Occasion& occasion) {
  const Plan& plan = occasion.plan;
  Command command{.task = Task::collect, .checks = plan.collectives, .settings = plan.settings};
  command.rendezvous.token = new_token();
  for (const auto& [node, reply] : crew.ask({.task = Task::greet, .checks = plan.collectives})) {
    if (reply.endpoint.empty()) return reply.measurements;
    command.members.push_back(node);
    command.rendezvous.endpoints.push_back(reply.endpoint);
  }
  return measurements_in(crew.ask(command));
}

}  // namespace

Confirmation confirm(const Occasion& occasion, const Watch& watch) {
  const Thresholds& thresholds = occasion.config.thresholds;
  Confirmation result;
  Measurements& measurements = result.measurements;
  try {
    Crew crew(occasion.config, occasion.job, Stage::confirm, watch);
    measurements = confirm_nodes(crew, occasion);
    // A convicted node explains the accusation, and would only make the collectives fail too.
    if (!occasion.plan.collectives.empty() && !is_failure(overall(judge(measurements, thresholds)))) {
      std::ranges::move(confirm_collectives(crew, occasion), std::back_inserter(measurements));
    }
  } catch (const OutOfTime&) {
    result.findings.push_back(out_of_time(occasion.plan));
  }
  std::ranges::move(judge(measurements, thresholds), std::back_inserter(result.findings));
  return result;
}

}  // namespace sanity
