#include "core/policy/job_action.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {
namespace {

bool among(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

// A finding of no single check, such as a timeout, stands for all of them.
bool touches(const Findings& failures, const std::vector<std::string>& checks) {
  return std::ranges::any_of(failures, [&](const Finding& finding) {
    return finding.check.empty() ? !checks.empty() : among(checks, finding.check);
  });
}

bool is_unexplained(const Finding& finding) {
  return finding.blame == Blame::fabric || finding.blame == Blame::undecided;
}

bool had_unexplained(const Findings& failures) {
  return std::ranges::any_of(failures, is_unexplained);
}

// No threshold of ours is behind these, so they hold even when the brake suggests that one is wrong.
bool is_beyond_doubt(const Finding& finding) {
  return finding.verdict == Verdict::fault && !finding.check.empty() && find_check(finding.check).reads_driver;
}

bool fits_without(const std::set<std::string>& avoided, const JobStanding& job) {
  const auto is_avoided = [&](const std::string& node) { return avoided.contains(node); };
  const auto left = job.usable_nodes.size() - std::ranges::count_if(job.usable_nodes, is_avoided);
  return !avoided.empty() && left >= job.node_count && std::ranges::none_of(job.required_nodes, is_avoided);
}

// Why a job that should be requeued is stopped instead; empty if it can be.
std::string obstacle_to_requeue(const Decision& decision, const Plan& plan, const JobStanding& job) {
  if (!job.batch) return "Slurm cannot requeue an srun or salloc job. Run the command again.";
  if (!job.requeue_allowed)
    return "It may not be requeued (--no-requeue, or the site's JobRequeue=0). Submit it again.";
  for (const Drain& drain : decision.drains) {
    if (among(job.required_nodes, drain.node)) {
      return fmt::format("Its --nodelist names {}, which it would wait for. Submit it again without that node.",
                         drain.node);
    }
  }
  if (std::ssize(job.earlier_failures) >= plan.max_restarts) {
    return fmt::format("It reached its restart limit (--sanity-check-max-restarts={}).", plan.max_restarts);
  }
  return "";
}

void hold(Decision& decision, const JobStanding& job, std::string_view why) {
  decision.action = JobAction::held;
  decision.notes.push_back(fmt::format("{} Tell the administrators; 'scontrol release {}' tries again.", why, job.id));
}

// The nodes that stay in service although the job had better not return to them.
std::set<std::string> suspects_of(const Decision& decision, const Findings& failures) {
  std::set<std::string> suspects;
  for (const Finding& finding : failures) {
    suspects.insert(finding.suspects.begin(), finding.suspects.end());
    if (!finding.node.empty() && is_failure(finding.verdict)) suspects.insert(finding.node);
  }
  for (const Drain& drain : decision.drains) suspects.erase(drain.node);
  return suspects;
}

// A job that comes back to the same nodes would use up its restarts before a passing trouble had passed.
std::chrono::seconds pause_before_restart(bool moves, const JobStanding& job) {
  const std::size_t doublings = moves ? 0 : std::min<std::size_t>(job.earlier_failures.size(), 8);
  return std::min(least_pause * (1 << doublings), longest_pause);
}

void choose_restart(Decision& decision, const Findings& failures, const Plan& plan, const JobStanding& job) {
  const auto suspects = suspects_of(decision, failures);
  const bool fits = fits_without(suspects, job);
  const bool unexplained = decision.drains.empty() && is_unexplained(failures.front());
  if (job.brake_tripped && (!fits || touches(failures, plan.asked) || touches(failures, plan.required))) {
    hold(decision, job, "It would only come back to the same nodes.");
  } else if (unexplained && std::ranges::any_of(job.earlier_failures, had_unexplained)) {
    hold(decision, job, "The network checks have now failed twice, and no single node is the cause.");
  } else {
    decision.action = JobAction::requeued;
    decision.pause = pause_before_restart(fits || !decision.drains.empty(), job);
    // Not after what the owner can bring about, to jump the queue.
    decision.to_head = plan.requeue_to_head && std::ranges::any_of(failures, [](const Finding& finding) {
                         return is_failure(finding.verdict) && !finding.by_user;
                       });
    if (decision.to_head) decision.hold_for = plan.hold_nodes_for;
    decision.notes.push_back(
        fmt::format("This is restart {} of at most {}.", job.earlier_failures.size() + 1, plan.max_restarts));
    if (!fits && decision.drains.empty() && is_not_ready(failures.front()))
      decision.notes.emplace_back("It has no other nodes to go to, so this may happen again.");
    if (!fits) return;
    decision.avoid.assign(suspects.begin(), suspects.end());
    decision.notes.push_back(fmt::format("It will avoid {}.", printable(join(suspects), 200)));
  }
}

}  // namespace

void choose_action(Decision& decision, const Findings& failures, const Plan& plan, const JobStanding& job) {
  const bool required = touches(failures, plan.required);
  const OnFail action = required ? plan.on_required_fail : plan.on_fail;
  if (action != plan.on_fail) decision.notes.emplace_back("The site requires this check, so 'warn' does not apply.");

  if (action == OnFail::warn) {
    decision.notes.emplace_back("The job runs anyway (--sanity-check-on-fail=warn).");
  } else if (job.brake_tripped && !required && !touches(failures, plan.asked) &&
             std::ranges::none_of(failures, is_beyond_doubt)) {
    decision.notes.emplace_back("For now, checks that the job did not ask for only report, so it runs.");
  } else if (action == OnFail::stop) {
    decision.action = JobAction::stopped;
    decision.notes.emplace_back("It is not restarted (--sanity-check-on-fail=stop).");
  } else if (const std::string obstacle = obstacle_to_requeue(decision, plan, job); !obstacle.empty()) {
    decision.action = JobAction::stopped;
    decision.notes.push_back(obstacle);
  } else {
    choose_restart(decision, failures, plan, job);
  }
}

}  // namespace sanity::inline core
