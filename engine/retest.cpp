#include "engine/retest.hpp"

#include <syslog.h>

#include <algorithm>
#include <ctime>

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/policy/decision.hpp"
#include "core/policy/seeds.hpp"
#include "engine/confirm.hpp"
#include "engine/seeds.hpp"
#include "engine/silent_nodes.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {
namespace {

constexpr std::chrono::minutes longest_retest{10};

// Keeps jobs off nodes that are in service. Slurm refuses it if one of them has a job, and drops it if we die.
class Reservation {
 public:
  Reservation(slurm::Scheduler& slurm, const std::string& node, const Names& nodes)
      : slurm_(slurm), name_(nodes.empty() ? "" : "sanity-retest-" + node) {
    if (!name_.empty()) slurm.reserve({name_, nodes, longest_retest});
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() {
    or_log([&] {
      if (!name_.empty()) slurm_.unreserve(name_);
    });
  }

 private:
  slurm::Scheduler& slurm_;
  std::string name_;
};

// A reason that a crowd shares said no more than "fault" in release 0.1.0, also for a wrong result.
bool may_be_wrong_result(const DrainReason& drain) {
  const Finding& worst = drain.worst;
  const bool computes = !worst.check.empty() && find_check(worst.check).kind != CheckKind::passive;
  return worst.reason == Reason::wrong_result || (drain.brief && computes && worst.reason == Reason::unhealthy);
}

std::string obstacle(const Config& config, const std::string& node, const NodeState& state, RetestGoal goal) {
  if (goal != RetestGoal::test && !state.out_of_service) return "it is in service";
  if (goal != RetestGoal::test && !state.our_drain())
    return "somebody else took it out of service: " + printable(state.reason, 200);
  if (!state.unused) return fmt::format("it is {}, and must have no job and a slurmd that answers", state.state);
  if (goal == RetestGoal::test || goal == RetestGoal::resume_repaired) return "";
  const store::NodeSummary node_summary = store::read_node_summary(config, node);
  // Leftover processes and stopped services call for no repair, however often they come.
  if (!node_summary.repeat_offender.empty() && !is_not_ready(state.our_drain()->worst)) {
    return fmt::format("it is a repeat offender ({}). After a repair, use --repaired", node_summary.repeat_offender);
  }
  const bool wrong = node_summary.gave_wrong_result || may_be_wrong_result(*state.our_drain());
  return wrong && goal == RetestGoal::resume_unattended ? "it gave a wrong result, which an administrator must look at"
                                                        : "";
}

// No check measures a silence, and `host` may have nothing else to look at.
Finding failure_to_retest(const NodeState& state) {
  return is_drained_for_silence(state) ? Finding() : state.our_drain().value_or(DrainReason()).worst;
}

bool was_slow_beside_peers(const Finding& failure) {
  return failure.reason == Reason::slow && failure.missed != ReferenceKind::floor &&
         failure.missed != ReferenceKind::baseline;
}

// Such a node gets what partners there are, since its own GPUs may be enough for a vote.
bool was_outvoted(const Finding& failure) {
  return failure.reason == Reason::wrong_result && failure.missed == ReferenceKind::peers;
}

Plan plan_retest(const std::string& failed, std::vector<std::string> checks) {
  if (!failed.empty()) checks.push_back(failed);
  checks.insert(checks.end(), {"passive", "gemm"});
  return make_plan({}, {.checks = expand_checks(checks)}, "", 0);
}

// Why the findings do not clear the node; empty if they do.
std::string shortfall(const Findings& findings, const Plan& plan, const std::string& failed) {
  const auto worst = std::ranges::max_element(findings, {}, &Finding::verdict);
  if (worst != findings.end() && worst->verdict >= Verdict::inconclusive) return headline(*worst);
  for (const std::string& check : plan.asked) {
    if (std::ranges::count(findings, check, &Finding::check) == 0)
      return check + " could not be run, since a partner failed";
  }
  const auto was_run = [&](const Finding& f) { return f.check == failed && f.verdict != Verdict::skipped; };
  if (!failed.empty() && std::ranges::none_of(findings, was_run))
    return fmt::format("{} drained it, and is now skipped: {}", failed,
                       std::ranges::find(findings, failed, &Finding::check)->summary());
  // These would have drained it, had the node not been in doubt for some other reason.
  const auto slow = std::ranges::find(findings, Excuse::other_traffic, &Finding::excuse);
  return slow == findings.end() ? "" : headline(*slow);
}

void return_to_service(slurm::Scheduler& slurm, Retest& result, const NodeState& before) {
  const std::string& node = result.record.node;
  if (slurm.node_states(node)[node].reason != before.reason) {
    result.refusal = "its reason was changed meanwhile";
    return;
  }
  before.down ? slurm.resume({node}) : slurm.undrain({node});
  result.record.resumed = true;
  syslog(LOG_NOTICE, "resumed %s, which was drained as: %s", node.c_str(), before.reason.c_str());
}

}  // namespace

Retest retest(slurm::Scheduler& slurm, const Config& config, const std::string& node, std::vector<std::string> more,
              RetestGoal goal, const WaitLimit& limit) {
  const auto start = Clock::now();
  Retest result{{.stage = Stage::retest, .node = node, .time = std::time(nullptr)}};
  NodeStates states = slurm.node_states(node);
  if (!states.contains(node)) return {result.record, "Slurm has no such node"};
  if (!states[node].unused) states = slurm.all_node_states();
  const NodeState& state = states[node];
  result.refusal = obstacle(config, node, state, goal);
  if (!result.refusal.empty()) return result;

  const Finding failure = failure_to_retest(state);
  JobContext context{.config = config, .plan = plan_retest(failure.check, std::move(more)), .again = true};
  // A sweep has less time than a whole burn takes, and a slow one is repeated. Only a whole one may resume a node.
  if (goal == RetestGoal::test && limit.deadline != Clock::time_point::max() &&
      std::ranges::count(context.plan.collectives, "burn") > 0)
    context.plan.settings["burn.seconds"] = std::max<std::int64_t>(1, (limit.deadline - start) / 4s);
  // One partner leaves a slow pair, or a slow device, with nothing to be compared with.
  const bool by_peers = was_slow_beside_peers(failure);
  const bool cross_node = std::ranges::any_of(context.plan.collectives, [](const std::string& check) {
    const Scope scope = find_check(check).scope;
    return scope == Scope::pairs || scope == Scope::singly_and_pairs;
  });
  Names partners = by_peers || cross_node || was_outvoted(failure) ? slurm.idle_likes(node) : Names();
  Topology topology = cross_node ? slurm.topology() : Topology();
  std::ranges::stable_partition(partners, [&](const std::string& other) { return topology[other] == topology[node]; });
  partners.resize(std::min<std::size_t>(partners.size(), 2));
  if (const std::size_t needed = by_peers ? 2 : static_cast<std::size_t>(cross_node); partners.size() < needed) {
    return {result.record,
            fmt::format("it needs {} idle partners in its partition, and has {}", needed, partners.size())};
  }

  Job& job = context.job;
  job.nodes = partners;
  job.nodes.push_back(node);
  job.hostlist = join(job.nodes, ",");
  const Reservation reservation(slurm, node, state.out_of_service ? partners : job.nodes);
  Settings seeds = seeds_to_repeat({failure});
  seeds.merge(seeds_on_file(config, node));
  Confirmation found;
  const auto test = [&](Coordinator& agents) {
    if (goal == RetestGoal::resume || goal == RetestGoal::resume_repaired)
      agents.ask({.task = goal == RetestGoal::resume ? Task::acknowledge : Task::renew, .subject = node});
    found = confirm(slurm, agents, context, seeds);
  };
  const auto coordinator = with_roots_agents(slurm, config, job, Stage::retest,
                                             {std::min(limit.deadline, start + longest_retest), limit.tick}, test);
  Record& record = result.record;
  const Measurements& measurements = found.measurements;
  const Findings& findings = found.findings;
  std::ranges::copy_if(measurements, std::back_inserter(record.measurements),
                       [&](const Measurement& m) { return m.node == node; });
  std::ranges::copy_if(findings, std::back_inserter(record.findings),
                       [&](const Finding& f) { return f.node == node || f.node.empty(); });
  record.seconds = seconds_since(start);
  if (coordinator->is_out_of_time() && !is_failure(overall(record.findings)))
    return {{.stage = Stage::retest, .node = node, .time = record.time}, "its checks ran out of time"};

  if (goal != RetestGoal::test) result.refusal = shortfall(record.findings, context.plan, failure.check);
  if (goal != RetestGoal::test && result.refusal.empty()) return_to_service(slurm, result, state);
  record.repaired = record.resumed && goal == RetestGoal::resume_repaired;
  coordinator->ask({.task = Task::keep, .subject = node, .record = encode(record)});
  return result;
}

}  // namespace sanity::engine
