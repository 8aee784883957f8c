#include "engine/drains.hpp"

#include <syslog.h>

#include <algorithm>
#include <random>
#include <span>
#include <thread>

#include "base/process.hpp"
#include "store/drain_log.hpp"
#include "store/folders.hpp"

namespace sanity::engine {
namespace {

constexpr int max_attempts = 6;
constexpr std::chrono::seconds log_patience{5};

// Each reason is a call to the controller, so a crowd shares the part that leaves the figures out.
void drain_together(slurm::Scheduler& slurm, std::span<const Drain> drains) {
  constexpr std::size_t most_with_own_reasons = 4;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const Drain& drain : drains) {
    by_reason[drains.size() > most_with_own_reasons ? drain.short_reason : drain.reason].push_back(drain.node);
  }
  for (const auto& [reason, nodes] : by_reason) slurm.drain(nodes, reason);
}

void undo(slurm::Scheduler& slurm, std::span<const Drain> drains, NodeStates& states) {
  std::vector<std::string> still_ours;
  for (const Drain& drain : drains) {
    const std::string& reason = states[drain.node].reason;
    if (reason == drain.reason || reason == drain.short_reason) still_ours.push_back(drain.node);
  }
  if (!still_ours.empty()) slurm.undrain(still_ours);
}

void wait_up_to(std::chrono::milliseconds longest) {
  std::this_thread::sleep_for(std::chrono::milliseconds(std::random_device()() % (longest.count() + 1)));
}

Names nodes_of(const std::vector<Drain>& drains) {
  Names nodes;
  for (const Drain& drain : drains) nodes.push_back(drain.node);
  return nodes;
}

// The log's entries for as many of the nodes as it has room for. Nothing, if there is no shared_dir or it is in
// trouble.
std::optional<Names> enter_in_log(const Config& config, std::time_t released_at, const Names& nodes) {
  if (config.shared_dir.empty()) return std::nullopt;
  const auto enter = [&] {
    store::require_guarded(config.shared_dir);
    return join(store::DrainLog(config.shared_dir).enter(nodes, config.brake, std::time(nullptr), released_at));
  };
  const auto entries = ask_detached(enter, log_patience);
  return entries ? std::optional(split(*entries, ",")) : std::nullopt;
}

void withdraw_undrained(const Config& config, const Names& entries, const Names& nodes, const Names& drained) {
  if (entries.size() <= drained.size()) return;
  const auto withdraw = [&] {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (std::ranges::count(drained, nodes[i]) == 0) store::DrainLog(config.shared_dir).withdraw(entries[i]);
    }
  };
  detach(withdraw, log_patience);
}

void drop_those_already_out(std::vector<Drain>& drains, NodeStates& states, DrainResult& result) {
  std::erase_if(drains, [&](const Drain& drain) {
    if (states[drain.node].out_of_service) result.already_out.push_back(drain.node);
    if (states[drain.node].our_drain()) result.drained_by_us_before = true;
    return states[drain.node].out_of_service;
  });
}

// Slurm has no compare-and-set. Whoever reads back more drains than the brake allows undoes their own and tries again
// later: of any drains that stay, the last has seen all the others. Leaves in `drains` those that it did not make.
void drain_within_brake(slurm::Scheduler& slurm, const Brake& brake, std::time_t released_at,
                        const std::optional<Names>& entries, std::vector<Drain>& drains, DrainResult& result) {
  const std::size_t most = entries ? entries->size() : drains.size();
  if (most == 0) return;
  // The log has found room for these already. An entry of long ago says only that there is a log.
  const std::vector<LoggedDrain> log(entries ? 1 : 0);
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    if (attempt > 0) wait_up_to(std::chrono::milliseconds(250 << attempt));
    NodeStates states = slurm.all_node_states();
    drop_those_already_out(drains, states, result);
    const int headroom = load_on(brake, states, std::time(nullptr), released_at, log).headroom;
    // Just after an overshoot, a brake that looks full may only hold drains that are about to be undone.
    if (headroom <= 0 && attempt == 1) continue;
    if (headroom <= 0 || drains.empty()) return;

    const std::span chosen(drains.data(), std::min({static_cast<std::size_t>(headroom), drains.size(), most}));
    drain_together(slurm, chosen);
    for (const Drain& drain : chosen) result.drained.push_back(drain.node);
    states = slurm.all_node_states();
    if (load_on(brake, states, std::time(nullptr), released_at, log).headroom < 0) {
      undo(slurm, chosen, states);
      result.drained.clear();
      continue;
    }
    for (const Drain& drain : chosen) syslog(LOG_WARNING, "drained %s: %s", drain.node.c_str(), drain.reason.c_str());
    drains.erase(drains.begin(), drains.begin() + std::ssize(chosen));
    return;
  }
}

}  // namespace

DrainResult drain_nodes(slurm::Scheduler& slurm, const Config& config, std::time_t released_at,
                        std::vector<Drain> drains, std::size_t crowd) {
  DrainResult result;
  if (drains.empty()) return result;
  NodeStates own_states = slurm.node_states(join(nodes_of(drains), ","));
  drop_those_already_out(drains, own_states, result);
  if (drains.empty()) return result;

  // Only those who get into the log go on to load the controller's table of all nodes.
  const Names nodes = nodes_of(drains);
  const auto entries = enter_in_log(config, released_at, nodes);
  // With no log they all must, and had better not come at once.
  if (!entries) wait_up_to(std::chrono::milliseconds(5 * std::min<std::size_t>(crowd, 2000)));
  try {
    drain_within_brake(slurm, config.brake, released_at, entries, drains, result);
  } catch (const slurm::Error& error) {
    withdraw_undrained(config, entries.value_or(Names()), nodes, result.drained);
    if (result.drained.empty()) throw;
    syslog(LOG_WARNING, "drained %s, and could not read the brake back: %s", join(result.drained).c_str(),
           error.what());
    return result;
  }
  withdraw_undrained(config, entries.value_or(Names()), nodes, result.drained);
  for (const Drain& drain : drains) {
    syslog(LOG_WARNING, "the brake spared %s: %s", drain.node.c_str(), drain.reason.c_str());
    result.spared.push_back(drain.node);
  }
  return result;
}

bool brake_allows(const Config& config, std::time_t released_at, const std::string& node) {
  return !enter_in_log(config, released_at, {node}).value_or(Names{node}).empty();
}

}  // namespace sanity::engine
