#include "tools/notify/incident.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/policy/decision.hpp"

namespace sanity::notify {
namespace {

constexpr const char* drill_mark = " (drill)";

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

bool is_drill(const Record& record, const std::string& node) {
  Findings troubles = record.findings;
  std::erase_if(troubles, [&](const Finding& f) { return f.by_user || (!node.empty() && f.node != node); });
  const Verdict least = is_failure(overall(troubles)) ? Verdict::slow : Verdict::inconclusive;
  std::erase_if(troubles, [&](const Finding& f) { return f.verdict < least; });
  return !troubles.empty() && std::ranges::count(troubles, "", &Finding::drill) == 0;
}

std::string key_of(const Record& record) {
  if (record.job == 0) return fmt::format("{}.{}.{}", record.node, name_of(record.stage), record.time);
  // Root may confirm several of one try's steps.
  return fmt::format("job{}.{}.{}{}", record.job, record.restart, name_of(record.stage),
                     spans_job(record.stage) ? fmt::format(".{}", record.time) : "");
}

Incident incident_of(const Record& record) {
  return {.key = key_of(record),
          .job = record.job,
          .restart = record.restart,
          .stage = record.stage,
          .time = record.time,
          .user = record.user};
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
    if (!finding.node.empty() && !finding.drill.empty() && is_drill(record, finding.node))
      incident.drilled.insert(finding.node);
    incident.nodes.insert(finding.suspects.begin(), finding.suspects.end());
  }
  incident.drained.insert(record.drained.begin(), record.drained.end());
  incident.spared.insert(record.spared.begin(), record.spared.end());
  incident.nodes.insert(record.drained.begin(), record.drained.end());
  incident.exposures.insert(incident.exposures.end(), record.exposures.begin(), record.exposures.end());
  (is_drill(record) ? incident.has_drill : incident.has_real_trouble) = true;
  add_once(incident.reasons, reason_of(record) + (is_drill(record) ? drill_mark : ""));
  for (const std::string& note : record.notes) {
    // The message lists all nodes' drains together.
    if (note != note_of_drains(record)) add_once(incident.notes, note);
  }
}

void add_streak(Incident& incident, const std::string& node, const std::string& streak, bool drill) {
  if (streak.empty()) return;
  incident.events.insert(Event::inconclusive);
  incident.nodes.insert(node);
  (drill ? incident.has_drill : incident.has_real_trouble) = true;
  if (drill) incident.drilled.insert(node);
  add_once(incident.reasons, node + ": " + streak + (drill ? drill_mark : ""));
}

bool changes_node(const Record& record) {
  return record.resumed || record.repaired || record.remedy != Remedy::none;
}

Incident change_in(const Record& record, const std::string& drained_as, bool drill) {
  Incident incident{.stage = record.stage,
                    .time = record.time,
                    .nodes = {record.node},
                    .notes = record.notes,
                    .has_drill = drill,
                    .by = record.by,
                    .comment = record.comment,
                    .remedy = record.remedy};
  if (record.resumed) incident.events.insert(Event::resumed);
  if (record.repaired) incident.events.insert(Event::repaired);
  if (record.remedy != Remedy::none) incident.events.insert(Event::remedied);
  incident.key = fmt::format("{}.{}.{}", record.node, name_of(*incident.events.begin()), record.time);
  if (drill) incident.drilled = incident.nodes;
  if (!drained_as.empty()) incident.reasons = {"It was drained as: " + drained_as};
  return incident;
}

Incident turn_of_brake(bool on, const std::string& by, std::int64_t time) {
  const Event event = on ? Event::brake_on : Event::brake_off;
  return {.key = fmt::format("{}.{}", name_of(event), time),
          .events = {event},
          .stage = Stage::run,
          .time = time,
          .by = by};
}

std::string reason_for(const Record& record, const std::string& node) {
  const auto rank = [](const Finding& f) { return std::tuple(is_failure(f.verdict), !is_not_ready(f), weight_of(f)); };
  const Finding* worst = nullptr;
  for (const Finding& finding : record.findings) {
    if (finding.node == node && (!worst || rank(finding) > rank(*worst))) worst = &finding;
  }
  const std::string mark = is_drill(record, node) ? drill_mark : "";
  return printable(std::string(drain_prefix) + (worst ? headline(*worst) : record.reason),
                   max_drain_reason_bytes - mark.size()) +
         mark;
}

}  // namespace sanity::notify
