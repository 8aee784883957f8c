#include "prolog/drains.hpp"

#include <syslog.h>

#include <algorithm>
#include <random>
#include <span>
#include <thread>

namespace sanity {
namespace {

constexpr int max_attempts = 6;

// Each reason is a call to the controller, so a crowd shares the part that leaves the figures out.
void drain_together(const Slurm& slurm, std::span<const Drain> drains) {
  constexpr std::size_t most_with_own_reasons = 4;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const Drain& drain : drains) {
    by_reason[drains.size() > most_with_own_reasons ? drain.short_reason : drain.reason].push_back(drain.node);
  }
  for (const auto& [reason, nodes] : by_reason) slurm.drain(nodes, reason);
}

void undo(const Slurm& slurm, std::span<const Drain> drains, NodeStates& states) {
  std::vector<std::string> still_ours;
  for (const Drain& drain : drains) {
    const std::string& reason = states[drain.node].reason;
    if (reason == drain.reason || reason == drain.short_reason) still_ours.push_back(drain.node);
  }
  if (!still_ours.empty()) slurm.undrain(still_ours);
}

void back_off(int attempt) {
  std::random_device entropy;
  std::this_thread::sleep_for(std::chrono::milliseconds(entropy() % (250U << attempt)));
}

}  // namespace

// Slurm has no compare-and-set. Whoever reads back more drains than the brake allows undoes their own and tries again
// later: of any drains that stay, the last has seen all the others.
DrainResult drain_nodes(const Slurm& slurm, const Brake& brake, std::time_t released_at, std::vector<Drain> drains) {
  DrainResult result;
  for (int attempt = 0; attempt < max_attempts && !drains.empty(); ++attempt) {
    if (attempt > 0) back_off(attempt);
    NodeStates states = slurm.node_states();
    std::erase_if(drains, [&](const Drain& drain) {
      if (states[drain.node].out_of_service) result.already_out.push_back(drain.node);
      return states[drain.node].out_of_service;
    });
    const int headroom = load_on(brake, states, std::time(nullptr), released_at).headroom;
    // A brake that looks full may only hold drains that are about to be undone.
    if (drains.empty() || (headroom <= 0 && attempt >= 2)) break;
    if (headroom <= 0) continue;

    const std::span chosen(drains.data(), std::min<std::size_t>(headroom, drains.size()));
    drain_together(slurm, chosen);
    states = slurm.node_states();
    if (load_on(brake, states, std::time(nullptr), released_at).headroom < 0) {
      undo(slurm, chosen, states);
      continue;
    }
    for (const Drain& drain : chosen) {
      syslog(LOG_WARNING, "drained %s: %s", drain.node.c_str(), drain.reason.c_str());
      result.drained.push_back(drain.node);
    }
    drains.erase(drains.begin(), drains.begin() + std::ssize(chosen));
    break;
  }
  for (const Drain& drain : drains) {
    syslog(LOG_WARNING, "the brake spared %s: %s", drain.node.c_str(), drain.reason.c_str());
    result.spared.push_back(drain.node);
  }
  return result;
}

}  // namespace sanity
