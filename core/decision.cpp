#include "core/decision.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

namespace sanity {
namespace {

bool counts_as_failure(const Finding& finding, const Plan& plan) {
  return is_failure(finding.verdict) ||
         (finding.verdict == Verdict::inconclusive && plan.on_inconclusive == OnInconclusive::fail);
}

// Worst first.
Findings failures_of(const Findings& findings, const Plan& plan) {
  Findings failures;
  std::ranges::copy_if(findings, std::back_inserter(failures),
                       [&](const Finding& finding) { return counts_as_failure(finding, plan); });
  std::ranges::stable_sort(failures, std::greater<>(), &Finding::verdict);
  return failures;
}

std::string more(std::size_t count) {
  return count > 1 ? fmt::format(", +{} more", count - 1) : "";
}

std::vector<Drain> drains_of(const Findings& failures, std::uint32_t job) {
  std::map<std::string, std::vector<const Finding*>> by_node;
  for (const Finding& finding : failures) {
    if (is_failure(finding.verdict) && !finding.node.empty()) by_node[finding.node].push_back(&finding);
  }
  std::vector<Drain> drains;
  for (const auto& [node, own] : by_node) {
    const Finding& worst = *own.front();
    const std::string tail = fmt::format("{} ({}job {})", more(own.size()), worst.drill.empty() ? "" : "drill, ", job);
    const std::string head = std::string(drain_prefix) + headline(worst);
    drains.push_back({node, printable(head, max_drain_reason_bytes - tail.size()) + tail});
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
  return std::ranges::any_of(
      nodes, [&](const auto& alike) { return alike.second.size() >= 3 && 5 * alike.second.size() >= 4 * node_count; });
}

// Why a job that should be requeued is stopped instead; empty if it can be.
std::string obstacle_to_requeue(const Decision& decision, const Plan& plan, const JobStanding& job) {
  if (!job.batch) return "Slurm cannot requeue an srun or salloc job. Run the command again.";
  if (!job.requeue_allowed)
    return "It may not be requeued (--no-requeue, or the site's JobRequeue=0). Submit it again.";
  for (const Drain& drain : decision.drains) {
    if (std::ranges::count(job.required_nodes, drain.node) > 0) {
      return fmt::format("Its --nodelist names {}, which it would wait for. Submit it again without that node.",
                         drain.node);
    }
  }
  if (job.requeues_so_far >= plan.max_restarts) {
    return fmt::format("It reached its restart limit (--sanity-check-max-restarts={}).", plan.max_restarts);
  }
  return "";
}

void choose_fate(Decision& decision, const Findings& failures, const Plan& plan, const JobStanding& job) {
  // A finding of no single check, such as a timeout, stands for all of them.
  const bool required = std::ranges::any_of(failures, [&](const Finding& finding) {
    return finding.check.empty() ? !plan.required.empty() : std::ranges::count(plan.required, finding.check) > 0;
  });
  const OnFail action = required ? plan.on_required_fail : plan.on_fail;
  if (action != plan.on_fail) decision.notes.emplace_back("The site requires this check, so 'warn' does not apply.");

  if (action == OnFail::warn) {
    decision.notes.emplace_back("The job runs regardless (--sanity-check-on-fail=warn).");
  } else if (action == OnFail::stop) {
    decision.fate = Fate::stopped;
    decision.notes.emplace_back("It is not restarted (--sanity-check-on-fail=stop).");
  } else if (const std::string obstacle = obstacle_to_requeue(decision, plan, job); !obstacle.empty()) {
    decision.fate = Fate::stopped;
    decision.notes.push_back(obstacle);
  } else {
    decision.fate = Fate::requeued;
    decision.notes.push_back(
        fmt::format("This is restart {} of at most {}.", job.requeues_so_far + 1, plan.max_restarts));
  }
}

void only_observe(Decision& decision) {
  std::vector<std::string> actions;
  actions.reserve(decision.drains.size() + 1);
  for (const Drain& drain : decision.drains) actions.push_back("drained " + drain.node);
  if (decision.fate != Fate::ran) actions.push_back(fmt::format("{} the job", name_of(decision.fate)));
  decision.notes = {"The checks only observe here, so the job runs."};
  if (!actions.empty()) decision.notes.push_back("Enforcing would have " + printable(join(actions), 300) + ".");
  decision.drains.clear();
  decision.fate = Fate::ran;
}

}  // namespace

bool fails(const Findings& findings, const Plan& plan) {
  return std::ranges::any_of(findings, [&](const Finding& finding) { return counts_as_failure(finding, plan); });
}

Decision decide(const Findings& findings, const Plan& plan, const JobStanding& job) {
  const Findings failures = failures_of(findings, plan);
  if (failures.empty()) return {};

  const Finding& worst = failures.front();
  Decision decision{.drains = drains_of(failures, job.id),
                    .reason = (worst.node.empty() ? "" : worst.node + ": ") + headline(worst) + more(failures.size())};
  if (nearly_all_alike(failures, job.node_count)) {
    decision.drains.clear();
    decision.notes.emplace_back(
        "Nearly every node failed alike, which points at the check or the site: none is drained.");
  }
  choose_fate(decision, failures, plan, job);
  if (plan.mode == Mode::observe) only_observe(decision);
  return decision;
}

Finding out_of_time(const Plan& plan) {
  return {.verdict = Verdict::fault,
          .summary = fmt::format("the checks took longer than {} s (--sanity-check-timeout)", plan.timeout.count())};
}

std::string headline(const Finding& finding) {
  std::vector<std::string> words = {finding.check, finding.device, finding.summary};
  if (finding.verdict == Verdict::inconclusive) words.insert(words.end() - 1, "inconclusive:");
  std::erase(words, "");
  return join(words, " ");
}

}  // namespace sanity
