#include "engine/retest.hpp"

#include <syslog.h>

#include <algorithm>
#include <ctime>

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/policy/decision.hpp"
#include "core/policy/scripts.hpp"
#include "core/policy/seeds.hpp"
#include "engine/confirm.hpp"
#include "engine/seeds.hpp"
#include "engine/silent_nodes.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {
namespace {

constexpr std::chrono::minutes longest_own_checks{10};
// The default of burn.seconds. A long script lengthens a sweep, and must not lengthen its burn.
constexpr std::int64_t whole_burn_seconds = 60;

bool tells_of_wrong_result(const DrainReason& drain) {
  return drain.worst.reason == Reason::wrong_result || drain.wrong_since;
}

// A reason that a crowd shares said no more than "fault" in release 0.1.0, also for a wrong result.
bool may_hide_wrong_result(const DrainReason& drain) {
  const Finding& worst = drain.worst;
  const bool computes = !worst.check.empty() && find_check(worst.check).kind != CheckKind::passive;
  return drain.brief && computes && worst.reason == Reason::unhealthy;
}

// Of a node that we drained; empty if it gave none.
std::string wrong_result_of(const Config& config, const NodeState& state, const store::NodeSummary& history) {
  const DrainReason drain = state.our_drain().value();
  if (tells_of_wrong_result(drain) || history.gave_wrong_result) return "it gave a wrong result";
  // An incident has the time at which its stage began.
  const bool on_file = history.drained_at + std::chrono::seconds(config.policy.timeout).count() >= state.since;
  return may_hide_wrong_result(drain) && !on_file ? "its fault may have been a wrong result" : "";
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

void return_to_service(slurm::Scheduler& slurm, const Config& config, const RetestOrder& order, Retest& result,
                       const NodeState& before) {
  Record& record = result.record;
  const std::string& node = record.node;
  const std::optional<DrainReason> now = slurm.node_states(node)[node].our_drain();
  const DrainReason drain = before.our_drain().value();
  if (!now || now->text != drain.text || now->wrong_since != drain.wrong_since) {
    result.refusal = "its reason was changed meanwhile";
    return;
  }
  const bool overrides =
      order.despite_wrong_result && !wrong_result_of(config, before, store::read_node_summary(config, node)).empty();
  before.down ? slurm.resume({node}) : slurm.undrain({node});
  record.resumed = true;
  record.repaired = order.goal == RetestGoal::resume_repaired;
  record.by = order.by;
  // Slurm forgets the ticket with the reason.
  const bool noted = order.note.find(now->added) != std::string::npos;
  Lines comments = {overrides ? "despite a wrong result" : "", order.note, noted ? "" : now->added};
  std::erase(comments, "");
  record.comment = join(comments, "; ");
  syslog(LOG_NOTICE, "resumed %s%s%s, which was drained as: %s", node.c_str(),
         order.by.empty() ? "" : (" for " + order.by).c_str(),
         record.comment.empty() ? "" : (" (" + printable(record.comment, 300) + ")").c_str(), before.reason.c_str());
}

}  // namespace

std::string objection_to(const RetestOrder& order, const Config& config, const std::string& node,
                         const NodeState& state) {
  if (order.goal == RetestGoal::test) return "";
  if (!state.out_of_service) return "it is in service";
  if (!state.our_drain()) return "somebody else took it out of service: " + printable(state.reason, 200);
  if (order.goal == RetestGoal::resume_repaired) return "";
  const store::NodeSummary history = store::read_node_summary(config, node);
  // Leftover processes and stopped services call for no repair, however often they come.
  if (!history.repeat_offender.empty() && !is_not_ready(state.our_drain()->worst))
    return fmt::format("it is a repeat offender ({}). After a repair, use --repaired", history.repeat_offender);
  const std::string wrong = wrong_result_of(config, state, history);
  if (wrong.empty() || order.despite_wrong_result) return "";
  return wrong + ", which a later pass does not undo. After a repair, use --repaired; or else --despite-wrong-result";
}

PartnerNeed partners_needed(const RetestOrder& order, const NodeState& state) {
  const Finding failure = failure_to_retest(state);
  const bool cross_node =
      std::ranges::any_of(plan_retest(failure.check, order.more).collectives, [](const auto& check) {
        const Scope scope = find_check(check).scope;
        return scope == Scope::pairs || scope == Scope::singly_and_pairs;
      });
  // One partner leaves a slow pair, or a slow device, with nothing to be compared with.
  if (was_slow_beside_peers(failure)) return {2, 2, cross_node};
  if (cross_node) return {1, 2, true};
  return was_outvoted(failure) ? PartnerNeed{0, 2} : PartnerNeed();
}

std::chrono::seconds longest_retest(const Config& config, const Names& nodes) {
  std::chrono::seconds scripts{};
  for (const std::string& node : nodes) scripts = std::max(scripts, time_for_scripts(config, node, Stage::retest));
  return longest_own_checks + scripts;
}

void note_wrong_result(slurm::Scheduler& slurm, const std::string& node) {
  const NodeState state = slurm.node_states(node)[node];
  if (const auto drain = state.our_drain(); drain && !tells_of_wrong_result(*drain))
    slurm.drain({node}, with_wrong_result_since(state.reason));
}

Retest retest_with(slurm::Scheduler& slurm, const Config& config, const RetestOrder& order, const std::string& node,
                   const NodeState& state, const Names& partners, const WaitLimit& limit) {
  const auto start = Clock::now();
  const RetestGoal goal = order.goal;
  Retest result{{.stage = Stage::retest, .node = node, .time = std::time(nullptr)}};
  const Finding failure = failure_to_retest(state);
  JobContext context{.config = config, .plan = plan_retest(failure.check, order.more), .again = true};
  // A sweep has less time than a whole burn takes, and a slow one is repeated. Only a whole one may resume a node.
  if (goal == RetestGoal::test && limit.deadline != Clock::time_point::max() &&
      std::ranges::count(context.plan.collectives, "burn") > 0)
    context.plan.settings["burn.seconds"] =
        std::clamp<std::int64_t>((limit.deadline - start) / 4s, 1, whole_burn_seconds);

  Job& job = context.job;
  job.nodes = partners;
  job.nodes.push_back(node);
  job.hostlist = join(job.nodes, ",");
  Settings seeds = seeds_to_repeat({failure});
  seeds.merge(seeds_on_file(config, node));
  Confirmation found;
  const auto test = [&](Coordinator& agents) {
    if (!order.by.empty()) agents.ask({.task = Task::prepare, .subject = node});
    if (goal == RetestGoal::resume || goal == RetestGoal::resume_repaired)
      agents.ask({.task = goal == RetestGoal::resume ? Task::acknowledge : Task::renew, .subject = node});
    found = confirm(slurm, agents, context, seeds);
  };
  Record& record = result.record;
  // An interruption must not lose the record of a node that is back in service.
  const auto tick = [&] {
    if (!record.resumed) limit.tick();
  };
  const auto deadline = std::min(limit.deadline, start + longest_retest(config, job.nodes));
  const auto coordinator = with_roots_agents(slurm, config, job, Stage::retest, {deadline, tick}, test);
  std::ranges::copy_if(found.measurements, std::back_inserter(record.measurements),
                       [&](const Measurement& m) { return m.node == node; });
  std::ranges::copy_if(found.findings, std::back_inserter(record.findings),
                       [&](const Finding& f) { return f.node == node || f.node.empty(); });
  record.seconds = seconds_since(start);
  if (coordinator->is_out_of_time() && !is_failure(overall(record.findings)))
    return {{.stage = Stage::retest, .node = node, .time = record.time}, "its checks ran out of time"};

  const auto is_own_wrong_result = [&](const Finding& f) {
    return f.node == node && f.reason == Reason::wrong_result && is_failure(f.verdict);
  };
  if (state.our_drain() && std::ranges::any_of(record.findings, is_own_wrong_result))
    or_log([&] { note_wrong_result(slurm, node); });
  if (goal != RetestGoal::test) result.refusal = shortfall(record.findings, context.plan, failure.check);
  if (goal != RetestGoal::test && result.refusal.empty()) return_to_service(slurm, config, order, result, state);
  coordinator->ask({.task = Task::keep, .subject = node, .record = encode(record)});
  return result;
}

}  // namespace sanity::engine
