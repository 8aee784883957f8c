#include "engine/retest_queue.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {
namespace {

Retest refusal_of(const std::string& node, std::string why, bool waiting_helps = false) {
  return {{.stage = Stage::retest, .node = node, .time = std::time(nullptr)}, std::move(why), waiting_helps};
}

Names sorted_names(Names names) {
  std::ranges::sort(names);
  return names;
}

// A node that is out of service needs no reservation to keep jobs off.
Names nodes_to_hold(const RetestStart& test) {
  Names nodes = test.partners;
  if (!test.state.out_of_service) nodes.push_back(test.node);
  return nodes;
}

}  // namespace

// What the tests that come earlier in one turn have been given.
struct RetestQueue::Claims {
  PartnerRules rules;
  std::set<std::string> to_hold;
  std::size_t tests = 0;                       // that run, or are about to
  std::map<std::string, std::string> lacking;  // the nodes that have no partners in sight, and why

  void add(const RetestStart& test) {
    for (const std::string& node : nodes_to_hold(test)) {
      to_hold.insert(node);
      rules.taken.insert(node);
    }
  }
};

RetestQueue::RetestQueue(slurm::Scheduler& slurm, const Config& config, RetestOrder order, Names nodes, TestHold& hold)
    : slurm_(slurm), config_(config), order_(std::move(order)), hold_(hold), waiting_(std::move(nodes)) {}

void RetestQueue::look(bool may_wait) {
  if (waiting_.empty()) return;
  // Most often it is one drained node that needs no partner, and the controller is spared its tables.
  if (waiting_.size() == 1 && view_.kinds.empty()) {
    const std::string& node = waiting_.front();
    view_.states = slurm_.node_states(node);
    if (!view_.states.contains(node) || !objection(node).empty()) return;
    const NodeState& state = view_.states.at(node);
    if (state.unused && state.out_of_service && partners_needed(order_, state).most == 0) return;
  }
  if (view_.kinds.empty()) {
    view_.kinds = slurm_.node_kinds();
    view_.topology = slurm_.topology();
  }
  view_.reservations = slurm_.list_reservations(longest_retest(config_, waiting_));
  hold_.compare_with(view_.reservations);
  std::erase_if(view_.reservations, [&](const auto& reservation) { return reservation.name == hold_.name(); });
  view_.held = hold_.nodes();
  // Before the states, so that a node whose job ends between the two is seen as idle, and not as broken.
  view_.tenancies = may_wait ? slurm_.tenancies() : decltype(view_.tenancies)();
  view_.states = slurm_.all_node_states();
}

bool RetestQueue::is_in_doubt(const std::string& node) {
  if (running_.contains(node) || std::ranges::count(waiting_, node) > 0) return true;
  const auto [known, first] = suspects_.try_emplace(node, false);
  if (first && !config_.shared_dir.empty()) {
    const auto read = [&] { return join(store::read_node_summary(config_, node).suspected_checks); };
    known->second = !ask_detached(read, 3s).value_or("").empty();
  }
  return known->second;
}

// It reads the node's history, so it is asked again only if the reason changes.
std::string RetestQueue::objection(const std::string& node) {
  if (!view_.states.contains(node)) return "Slurm has no such node";
  const NodeState& state = view_.states.at(node);
  if (accepted_with_.contains(node) && accepted_with_.at(node) == state.reason) return "";
  std::string why = objection_to(order_, config_, node, state);
  if (why.empty()) accepted_with_[node] = state.reason;
  return why;
}

// A controller that has just started shows a node as neither busy nor idle until it has heard from it. To let the
// partners go for that would begin the wait again.
bool RetestQueue::is_settling() {
  const auto is_unheard = [&](const std::string& node) {
    return view_.states.contains(node) && !view_.states.at(node).unused && !view_.tenancies.contains(node);
  };
  const auto waits_unheard = [&](const std::string& node) {
    return with_partners_held_.contains(node) && is_unheard(node);
  };
  if (std::ranges::any_of(view_.held, is_unheard) || std::ranges::any_of(waiting_, waits_unheard))
    return Clock::now() - settled_ < config_.limits.controller_wait + 2min;
  settled_ = Clock::now();
  return false;
}

std::string RetestQueue::occupant_of(const std::string& node) const {
  const NodeState& state = view_.states.at(node);
  if (!state.unused) return fmt::format("it is {}, and must have no job and a slurmd that answers", state.state);
  for (const slurm::ListedReservation& other : view_.reservations) {
    if (!is_sites_own(other) && other.nodes.contains(node) && !state.out_of_service)
      return "it is kept for another test or a restart, in the reservation " + other.name;
  }
  return "";
}

void RetestQueue::place(const std::string& node, bool may_wait, Claims& claims, RetestTurn& turn) {
  const auto refuse = [&](const std::string& why) { turn.refused.push_back(refusal_of(node, why)); };
  if (const std::string why = objection(node); !why.empty()) {
    refuse(why);
    return;
  }
  RetestStart test{node, view_.states.at(node)};
  const PartnerNeed need = partners_needed(order_, test.state);
  if (const std::size_t likes = likes_of(view_.kinds, node).size(); likes < need.least) {
    refuse(fmt::format("it needs {} in its partition, which has {} like it", counted(need.least, "idle partner"),
                       counted(likes, "other node")));
    return;
  }
  // Or the queue would take the node while it waits.
  if (may_wait && !test.state.out_of_service) claims.to_hold.insert(node);
  if (const std::string occupant = occupant_of(node); !occupant.empty()) {
    // Two commands that each held a node that the other wants would wait for ever.
    if (test.state.unused) claims.to_hold.erase(node);
    if (may_wait) turn.waits[node] = occupant;
    if (!may_wait) turn.refused.push_back(refusal_of(node, occupant, true));
    return;
  }
  if (claims.rules.taken.contains(node) || claims.tests >= most_at_once) return;

  const PartnerChoice choice = choose_partners(view_, node, need, claims.rules);
  test.partners = choice.partners;
  if (choice.outlook == PartnerOutlook::idle) {
    claims.add(test);
    ++claims.tests;
    const auto is_held = [&](const std::string& each) { return view_.held.contains(each); };
    if (std::ranges::all_of(nodes_to_hold(test), is_held)) {
      turn.starts.push_back(std::move(test));
    } else {
      turn.again_at_once = true;
    }
    return;
  }
  if (!choice.partners.empty()) with_partners_held_.insert(node);
  claims.to_hold.insert(choice.partners.begin(), choice.partners.end());
  claims.rules.awaited.insert(choice.partners.begin(), choice.partners.end());
  if (choice.outlook == PartnerOutlook::busy)
    turn.waits[node] =
        "its partners are to be " + compress_hostlist(sorted_names(choice.partners)) + ", where no new job starts";
  if (choice.outlook == PartnerOutlook::none) claims.lacking[node] = choice.lack;
}

RetestTurn RetestQueue::advance(bool may_wait) {
  look(may_wait);
  Claims claims{.rules = {.reservation = order_.reservation,
                          .unfit = failed_,
                          .is_in_doubt = [this](const std::string& node) { return is_in_doubt(node); }},
                .tests = running_.size()};
  for (const auto& [node, test] : running_) claims.add(test);
  RetestTurn turn;
  for (const std::string& node : waiting_) place(node, may_wait, claims, turn);
  for (const auto& [node, lack] : claims.lacking) {
    if (may_wait) turn.waits[node] = lack;
    // A node that passes its own test may yet be a partner.
    if (!may_wait && claims.tests == 0) turn.refused.push_back(refusal_of(node, lack, true));
  }
  if (may_wait && !waiting_.empty() && is_settling()) claims.to_hold.insert(view_.held.begin(), view_.held.end());
  hold_.keep(claims.to_hold);
  for (const Retest& refused : turn.refused) std::erase(waiting_, refused.record.node);
  for (const RetestStart& test : turn.starts) {
    std::erase(waiting_, test.node);
    running_.emplace(test.node, test);
  }
  return turn;
}

void RetestQueue::finish(const Retest& result) {
  const std::string& node = result.record.node;
  running_.erase(node);
  const Verdict verdict = result.record.findings.empty() ? Verdict::inconclusive : overall(result.record.findings);
  suspects_[node] = verdict > Verdict::warn;
  if (is_failure(verdict)) failed_.insert(node);
}

std::vector<Retest> RetestQueue::give_up(const std::string& why) {
  std::vector<Retest> refused;
  for (const std::string& node : std::exchange(waiting_, {})) refused.push_back(refusal_of(node, why));
  return refused;
}

Retest retest(slurm::Scheduler& slurm, const Config& config, const std::string& node, std::vector<std::string> more,
              RetestGoal goal, const WaitLimit& limit) {
  const RetestOrder order{goal, std::move(more)};
  const auto length = std::min<Clock::duration>(longest_retest(config, {node}), limit.deadline - Clock::now());
  TestHold hold(slurm, node, std::chrono::ceil<std::chrono::seconds>(length) + 30s);
  RetestQueue queue(slurm, config, order, {node}, hold);
  for (int looks = 0; looks < 5; ++looks) {
    const RetestTurn turn = queue.advance(false);
    if (!turn.refused.empty()) return turn.refused.front();
    if (turn.starts.empty()) continue;
    return retest_with(slurm, config, order, node, turn.starts.front().state, turn.starts.front().partners, limit);
  }
  return refusal_of(node, "jobs took each partner before it could be reserved");
}

}  // namespace sanity::engine
