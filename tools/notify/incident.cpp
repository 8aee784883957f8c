#include "tools/notify/incident.hpp"

#include <algorithm>

#include "core/policy/decision.hpp"

namespace sanity::notify {
namespace {

void add_once(std::vector<std::string>& texts, const std::string& text) {
  if (std::ranges::count(texts, text) == 0) texts.push_back(text);
}

std::string reason_of(const Record& record) {
  if (!record.reason.empty() || record.findings.empty()) return record.reason;
  return headline_with_node(*std::ranges::max_element(record.findings, {}, weight_of));
}

}  // namespace

bool has_failed(const Record& record) {
  const auto is_roots_failure = [](const Finding& f) { return !f.by_user && is_failure(f.verdict); };
  const auto is_users_trouble = [](const Finding& f) { return f.by_user && f.verdict >= Verdict::inconclusive; };
  return !record.drained.empty() || std::ranges::any_of(record.findings, is_roots_failure) ||
         (!record.reason.empty() && std::ranges::none_of(record.findings, is_users_trouble));
}

Incident incident_of(const Record& record) {
  return {
      .job = record.job, .restart = record.restart, .stage = record.stage, .time = record.time, .user = record.user};
}

void add_failure(Incident& incident, const Record& record) {
  if (!has_failed(record)) return;
  incident.events.insert(Event::failed);
  if (record.action == JobAction::requeued) incident.events.insert(Event::requeued);
  if (record.action == JobAction::held) incident.events.insert(Event::held);
  if (!record.drained.empty()) incident.events.insert(Event::drained);
  incident.action = std::max(incident.action, record.action);
  if (incident.user.empty()) incident.user = record.user;

  // A confirmation's own node is only where it ran.
  if (!spans_job(record.stage)) incident.nodes.insert(record.node);
  for (const Finding& finding : record.findings) {
    if (!is_failure(finding.verdict) || finding.by_user) continue;
    incident.findings.push_back(finding);
    if (!finding.node.empty()) incident.nodes.insert(finding.node);
    incident.nodes.insert(finding.suspects.begin(), finding.suspects.end());
  }
  incident.drained.insert(record.drained.begin(), record.drained.end());
  incident.spared.insert(record.spared.begin(), record.spared.end());
  incident.nodes.insert(record.drained.begin(), record.drained.end());
  incident.exposures.insert(incident.exposures.end(), record.exposures.begin(), record.exposures.end());
  add_once(incident.reasons, reason_of(record));
  for (const std::string& note : record.notes) {
    // The message lists all nodes' drains together.
    if (note != note_of_drains(record)) add_once(incident.notes, note);
  }
}

void add_streak(Incident& incident, const std::string& node, const std::string& streak) {
  if (streak.empty()) return;
  incident.events.insert(Event::inconclusive);
  incident.nodes.insert(node);
  add_once(incident.reasons, node + ": " + streak);
}

std::string reason_for(const Record& record, const std::string& node) {
  const auto rank = [](const Finding& f) { return std::tuple(is_failure(f.verdict), !is_not_ready(f), weight_of(f)); };
  const Finding* worst = nullptr;
  for (const Finding& finding : record.findings) {
    if (finding.node == node && (!worst || rank(finding) > rank(*worst))) worst = &finding;
  }
  return printable(std::string(drain_prefix) + (worst ? headline(*worst) : record.reason), max_drain_reason_bytes);
}

}  // namespace sanity::notify
