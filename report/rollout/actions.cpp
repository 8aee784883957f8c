#include "report/rollout/actions.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

namespace sanity::report {
namespace {

using JobTry = std::pair<std::uint32_t, int>;

// A node fails, or is found healthy again. Of two in one second, the failure comes first.
struct NodeEvent {
  std::int64_t time = 0;
  bool healthy = false;
  std::string node;
  JobTry job;

  auto operator<=>(const NodeEvent&) const = default;
};

struct EventFacts {
  Findings findings;
  bool drained = false;
  Names passed;  // of a node that is healthy again: in these checks, or in all if it is empty

  bool clears(const std::string& check) const { return passed.empty() || std::ranges::count(passed, check) > 0; }
};

// A failure is in its job's record and in its node's incidents, and either may have been removed since.
using NodeEvents = std::map<NodeEvent, EventFacts>;

void add_incidents(NodeEvents& events, const Fleet& fleet, std::int64_t since) {
  using enum store::IncidentKind;
  for (const auto& [node, files] : fleet.files) {
    for (const store::NodeIncident& incident : files.incidents) {
      const bool failed = incident.kind == observed || incident.kind == drained || incident.kind == spared;
      const bool healthy = incident.kind == cleared || incident.kind == resumed || incident.kind == repaired;
      if (incident.time < since || (!failed && !healthy)) continue;
      events[{incident.time, healthy, node, {incident.job, incident.restart}}] = {
          incident.findings, incident.kind == drained, incident.kind == cleared ? incident.checks : Names()};
    }
  }
}

void add_records(NodeEvents& events, const std::vector<Record>& failures) {
  for (const Record& record : failures) {
    for (const Names* nodes : {&record.would_drain, &record.spared, &record.drained}) {
      for (const std::string& node : *nodes)
        events[{record.time, false, node, {record.job, record.restart}}] = {record.findings, nodes == &record.drained};
    }
    if (record.would_do != JobAction::ran && record.would_drain.empty())
      events[{record.time, false, "", {record.job, record.restart}}] = {record.findings};
  }
}

// The gravest of each check. With no node, all are of interest.
std::map<std::string, const Finding*> failures_by_check(const Findings& findings, const std::string& node) {
  std::map<std::string, const Finding*> gravest;
  for (const Finding& finding : findings) {
    const bool counts =
        node.empty() ? finding.verdict >= Verdict::inconclusive : finding.node == node && is_failure(finding.verdict);
    if (!counts || (!is_failure(finding.verdict) && is_failure(overall(findings)))) continue;
    const Finding*& kept = gravest[finding.check];
    if (kept == nullptr || weight_of(finding) > weight_of(*kept)) kept = &finding;
  }
  return gravest;
}

std::vector<ConvictedNode> by_node_and_check(const NodeEvents& events) {
  // By node, check, and whether the drain was made.
  std::map<std::tuple<std::string, std::string, bool>, std::pair<ConvictedNode, std::set<std::uint32_t>>> rows;
  for (const auto& [event, facts] : events) {
    if (event.healthy) {
      for (auto entry = rows.lower_bound({event.node, "", false}); entry != rows.end(); ++entry) {
        ConvictedNode& row = entry->second.first;
        if (row.node != event.node) break;
        row.over = row.over || facts.clears(row.check);
      }
      continue;
    }
    for (const auto& [check, finding] : failures_by_check(facts.findings, event.node)) {
      auto& [row, jobs] = rows[{event.node, check, facts.drained}];
      if (row.times++ == 0) row = {event.node, check, event.time, 0, 1, 0, *finding, facts.drained, true};
      if (event.job.first != 0) jobs.insert(event.job.first);
      if (weight_of(*finding) >= weight_of(row.evidence)) row.evidence = *finding;
      row.last = event.time;
      row.over = false;
      row.jobs = std::ssize(jobs);
      row.drill = row.drill && !finding->drill.empty();
    }
  }
  std::vector<ConvictedNode> listed;
  listed.reserve(rows.size());
  for (auto& [key, row] : rows) listed.push_back(std::move(row.first));
  std::ranges::stable_sort(listed, {}, &ConvictedNode::first);
  return listed;
}

// Returns the tries at which a node would have gone out of service, or been spared.
std::set<JobTry> replay_drains(WouldHave& would, const NodeEvents& events, const Fleet& fleet, const Brake& brake) {
  NodeStates healthy;
  for (const auto& [node, files] : fleet.files) healthy[node];
  if (fleet.states) {
    for (const auto& [node, state] : *fleet.states) healthy[node];
  }
  BrakeReplay& replay = would.brake;
  replay.window_limit = brake.max_nodes;
  replay.total_limit = load_on(brake, healthy, 0).most_in_total;
  std::set<JobTry> first_met;
  std::map<std::string, std::string> out;  // with the check that drained each
  std::set<std::string> drained;
  std::set<std::string> spared;
  std::vector<LoggedDrain> log;
  for (const auto& [event, facts] : events) {
    if (event.healthy && out.contains(event.node) && facts.clears(out.at(event.node))) out.erase(event.node);
    if (event.healthy || out.contains(event.node)) continue;
    first_met.insert(event.job);
    if (event.node.empty()) continue;
    const std::time_t now = event.time;
    std::erase_if(log, [&](const LoggedDrain& drain) { return !is_in_window(brake, drain.time, now, 0); });
    if (!facts.drained) drained.insert(event.node);
    if (std::ssize(log) >= replay.window_limit || std::ssize(out) >= replay.total_limit) {
      if (replay.tripped_at == 0) replay.tripped_at = event.time;
      spared.insert(event.node);
      continue;
    }
    const auto checks = failures_by_check(facts.findings, event.node);
    out.emplace(event.node, checks.empty() ? "" : checks.begin()->first);
    log.push_back({event.time, event.node});
    replay.most_in_window = std::max(replay.most_in_window, static_cast<int>(log.size()));
    replay.most_at_once = std::max(replay.most_at_once, static_cast<int>(out.size()));
  }
  would.drained.assign(drained.begin(), drained.end());
  replay.spared.assign(spared.begin(), spared.end());
  return first_met;
}

}  // namespace

WouldHave replay_failures(const std::vector<Record>& failures, const Fleet& fleet, const Brake& brake,
                          std::int64_t since) {
  NodeEvents events;
  add_incidents(events, fleet, since);
  add_records(events, failures);
  WouldHave would{.nodes = by_node_and_check(events)};
  const std::set<JobTry> first_met = replay_drains(would, events, fleet, brake);

  // Each of a job's nodes may have its own record.
  std::map<JobTry, JobAction> actions;
  for (const Record& record : failures) {
    if (record.would_do == JobAction::ran) continue;
    JobAction& action = actions[{record.job, record.restart}];
    action = std::max(action, record.would_do);
  }
  for (const auto& [job, action] : actions)
    ++(first_met.contains(job) ? would.jobs[action] : would.jobs_on_drained_nodes);
  return would;
}

}  // namespace sanity::report
