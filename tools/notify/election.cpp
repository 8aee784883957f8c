#include "tools/notify/election.hpp"

#include <algorithm>

#include "core/policy/decision.hpp"

namespace sanity::notify {
namespace {

// "job 4711)", with which the reason of a drain for a job ends.
std::string job_in(const std::string& reason) {
  const auto start = reason.rfind("job ");
  return reason.starts_with(drain_prefix) && start != std::string::npos ? reason.substr(start) : "";
}

}  // namespace

bool is_first_drained(Incident& incident, const Record& record, const NodeStates& states) {
  const auto own = states.find(record.node);
  const std::string job = own == states.end() ? "" : job_in(own->second.reason);
  if (job.empty()) return true;
  std::set<std::pair<std::time_t, std::string>> drains;
  for (const auto& [node, state] : states) {
    if (job_in(state.reason) == job) drains.emplace(state.since, node);
  }
  std::pair first = *drains.begin();
  bool elected = false;
  for (const auto& [since, node] : drains) {
    if (since - first.first >= gathering_time.count()) first = {since, node};
    if (first.second != record.node) continue;
    elected = true;
    if (!incident.drained.insert(node).second) continue;
    incident.nodes.insert(node);
    incident.reasons.push_back(node + ": " + states.at(node).reason.substr(drain_prefix.size()));
  }
  return elected;
}

bool is_first_in_restart_log(Incident& incident, const Record& record, const RestartLog& restart_log) {
  const auto entry = std::ranges::find(restart_log.entries, record.restart, &RestartEntry::restart);
  if (entry == restart_log.entries.end()) return true;
  std::vector<std::string> named;
  for (const std::string& reason : split(entry->reason, ";")) {
    const auto colon = reason.find(": ");
    if (colon == std::string::npos || reason.find(' ') < colon) continue;
    named.push_back(reason.substr(0, colon));
    if (incident.nodes.insert(named.back()).second) incident.reasons.push_back(reason);
  }
  return named.empty() || named.front() == record.node;
}

}  // namespace sanity::notify
