#include "engine/confirm.hpp"

#include <algorithm>

#include "core/blame/blame.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/config/hostlist.hpp"
#include "core/judge/settle.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/decision.hpp"
#include "core/policy/seeds.hpp"
#include "core/protocol/json.hpp"
#include "engine/exposures.hpp"
#include "engine/node/runner.hpp"
#include "engine/other_work.hpp"

namespace sanity::engine {
namespace {

// Every node is retested, not only the suspect, so that its peers are measured under the same conditions.
Measurements confirm_nodes(Coordinator& coordinator, const JobContext& context, const Settings& settings,
                           Measurements first) {
  const auto retest = [&](const std::vector<std::string>& checks) {
    return measurements_in(coordinator.ask({.task = Task::measure, .checks = checks, .settings = settings}));
  };
  return retest_until_settled(std::move(first), context.config.thresholds, retest);
}

// The site's other Prologs have not run there either, so the job needs a new start, and no node is at fault.
// An owner can bring it about too, by a hasty requeue of their own.
Finding skipped_prolog(const Names& nodes, const Job& job) {
  return {.verdict = Verdict::fault,
          .reason = Reason::checker_error,
          .detail = printable("Slurm skipped the Prolog on " + compress_hostlist(nodes), 200),
          .by_user = job.restart_log.ended(job.restart - 1) == nullptr};
}

std::vector<std::string> played_in(const Plan& plan, std::initializer_list<Scope> scopes) {
  std::vector<std::string> checks = plan.collectives;
  std::erase_if(checks,
                [&](const std::string& check) { return std::ranges::count(scopes, find_check(check).scope) == 0; });
  return checks;
}

// These move the job even where the site drains no node for them.
Findings nodes_not_ready(Findings findings) {
  std::erase_if(findings, [](const Finding& finding) { return !is_not_ready(finding) || finding.node.empty(); });
  return findings;
}

// An srun reaches root through a task of the owner's own, which may be loading the node. Root then convicts only for
// what no load can cause, or what the prolog saw before any task ran. In the middle of a job it convicts for nothing.
void spare_beside_owner(Findings& findings, const JobContext& context, bool over_links) {
  // Processes that came by ssh outlive the script. A low figure ends no job anyway, so the sweep looks into it.
  for (Finding& finding : findings) {
    if (context.ended && finding.verdict == Verdict::slow && load_can_cause(finding)) make_suspect(finding);
  }
  if (context.job.id == 0 || context.ended || (context.job.batch && !context.again)) return;
  mark_inconclusive_by_user(findings);
  for (Finding& finding : findings) {
    if (context.again ? is_failure(finding.verdict) : over_links && load_can_cause(finding)) make_suspect(finding);
  }
}

Settings with_seeds(Settings seeds, const Settings& settings) {
  seeds.insert(settings.begin(), settings.end());
  return seeds;
}

// An agent of release 0.1.0 answers with no text.
Exposures ask_for_exposures(Coordinator& coordinator, const Exposures& convicted) {
  Exposures all;
  if (convicted.empty()) return all;
  for (const auto& [node, reply] : coordinator.ask({.task = Task::describe, .subject = dump(convicted)})) {
    if (!reply.text.empty()) std::ranges::move(parse_json<Exposures>(reply.text), std::back_inserter(all));
  }
  return all;
}

void examine(slurm::Scheduler& slurm, Coordinator& coordinator, const JobContext& context, const Settings& seeds,
             Confirmation& result) {
  const auto& [config, job, plan, again, ended] = context;
  // A convicted node explains the accusation, and would only make what follows fail too.
  const auto convicts = [&](BlameResult blamed, bool over_links) {
    excuse_busy_nodes(blamed.findings, slurm, context.job, context.again);
    const bool named =
        !decide(blamed.findings, context.plan, {.node_count = context.job.nodes.size()}).drains.empty() ||
        halts(nodes_not_ready(blamed.findings), context.plan);
    spare_beside_owner(blamed.findings, context, over_links);
    std::ranges::move(blamed.measurements, std::back_inserter(result.measurements));
    std::ranges::move(blamed.findings, std::back_inserter(result.findings));
    return named || coordinator.is_out_of_time();
  };
  // A message size of the owner's choice could make healthy nodes look uneven. A retest's settings are root's own.
  const Settings settings = with_seeds(seeds, job.id == 0 ? plan.settings : Settings());
  // At a job's start the prologs' measurements stand, and a slow one is repeated with the data that they had.
  const bool anew = again || ended;
  if (!anew) coordinator.use_seed(seed_of_try(job.id, job.restart));
  const Settings of_nodes = with_seeds(seeds, plan.settings);

  const Replies first =
      coordinator.ask({.task = anew ? Task::measure : Task::survey, .checks = plan.node_checks, .settings = of_nodes});
  result.refused = nodes_with(PrologState::refused, first);
  if (const Names skipped = nodes_with(PrologState::skipped, first); !skipped.empty() && job.batch && !ended) {
    result.findings = {skipped_prolog(skipped, job)};
    result.skipped_prolog = true;
    return;
  }
  const Measurements own = confirm_nodes(coordinator, context, anew ? of_nodes : plan.settings, measurements_in(first));
  if (convicts({judge(own, config.thresholds), own}, false)) return;

  const auto singly = played_in(plan, {Scope::singly, Scope::singly_and_pairs});
  if (!singly.empty() &&
      convicts(examine_singly(job.nodes, config.thresholds, teams_over_tcp(coordinator, singly, settings)), true))
    return;

  const auto paired =
      job.nodes.size() > 1 ? played_in(plan, {Scope::pairs, Scope::singly_and_pairs}) : played_in(plan, {Scope::pairs});
  if (paired.empty()) return;
  const Topology topology = slurm.topology();
  convicts(investigate(job.nodes, topology, config.thresholds, teams_over_tcp(coordinator, paired, settings)), true);
}

}  // namespace

Confirmation confirm(slurm::Scheduler& slurm, Coordinator& coordinator, const JobContext& context,
                     const Settings& seeds) {
  Confirmation result;
  try {
    examine(slurm, coordinator, context, seeds, result);
    // A retest's record is kept by the node itself, which adds them.
    if (context.job.id != 0)
      result.exposures = ask_for_exposures(coordinator, convicted_devices(result.findings, result.measurements));
  } catch (const std::exception& error) {
    // What was found so far stands.
    result.findings.push_back({.reason = Reason::checker_error, .detail = printable(error.what(), 200)});
  }
  if (coordinator.is_out_of_time() || !context.plan.settings.empty()) mark_inconclusive_by_user(result.findings);
  return result;
}

}  // namespace sanity::engine
