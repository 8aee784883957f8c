#include "tools/notify/election.hpp"

#include <algorithm>

namespace sanity::notify {
namespace {

// 0 unless we drained the node for a job.
std::uint32_t job_behind(const NodeState& state) {
  return state.our_drain().value_or(DrainReason()).job;
}

}  // namespace

bool is_first_drained(Incident& incident, const Record& record, const NodeStates& states) {
  const auto own = states.find(record.node);
  const std::uint32_t job = own == states.end() ? 0 : job_behind(own->second);
  if (job == 0) return true;
  std::set<std::pair<std::time_t, std::string>> drains;
  for (const auto& [node, state] : states) {
    if (job_behind(state) == job) drains.emplace(state.since, node);
  }
  std::pair first = *drains.begin();
  bool elected = false;
  for (const auto& [since, node] : drains) {
    if (since - first.first >= gathering_time.count()) first = {since, node};
    if (first.second != record.node) continue;
    elected = true;
    if (!incident.drained.insert(node).second) continue;
    incident.nodes.insert(node);
    const DrainReason ours = states.at(node).our_drain().value_or(DrainReason{.text = std::string(drain_prefix)});
    incident.reasons.push_back(node + ": " + ours.text.substr(drain_prefix.size()));
    const bool drill = !ours.worst.drill.empty();
    (drill ? incident.has_drill : incident.has_real_trouble) = true;
    if (drill) incident.drilled.insert(node);
  }
  return elected;
}

bool is_first_in_restart_log(Incident& incident, const Record& record, const RestartLog& restart_log) {
  const auto entry = std::ranges::find(restart_log.entries, record.restart, &RestartEntry::restart);
  if (entry == restart_log.entries.end()) return true;
  std::vector<std::string> named;
  for (const Finding& failure : entry->failures()) {
    if (failure.node.empty()) continue;
    named.push_back(failure.node);
    if (!incident.nodes.insert(failure.node).second) continue;
    incident.reasons.push_back(headline_with_node(failure));
    // The log does not say whether it was a drill, and a real fault must not pass for one.
    incident.has_real_trouble = true;
  }
  return named.empty() || named.front() == record.node;
}

}  // namespace sanity::notify
