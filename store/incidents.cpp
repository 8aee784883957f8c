#include "store/incidents.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/policy/seeds.hpp"

namespace sanity::store {
namespace {

using enum IncidentKind;

constexpr std::size_t most_findings = 50;
// Longer than Slurm takes to give a node up, and than most reboots.
constexpr std::int64_t one_crash_seconds = 1800;

NodeIncident incident_of(const Record& record, IncidentKind kind, const std::string& node) {
  NodeIncident incident{kind, node, record.time, record.stage, record.job, record.restart, record.user};
  incident.by = record.by;
  incident.comment = record.comment;
  incident.remedy = record.remedy;
  return incident;
}

NodeIncident with_evidence(const Record& record, IncidentKind kind, const std::string& node) {
  NodeIncident incident = incident_of(record, kind, node);
  std::set<std::string> checks;
  for (const Finding& finding : kind == doubted ? record.suspects : record.findings) {
    const bool own = finding.node == node;
    if (own && (kind == doubted || is_failure(finding.verdict))) checks.insert(finding.check);
    if (kind == doubted ? own : (own || finding.node.empty()) && finding.verdict > Verdict::pass)
      incident.findings.push_back(finding);
  }
  std::ranges::stable_sort(incident.findings, std::greater(),
                           [&](const Finding& finding) { return std::pair(finding.node == node, weight_of(finding)); });
  incident.findings.resize(std::min(incident.findings.size(), most_findings));
  incident.checks = {checks.begin(), checks.end()};
  incident.reason = incident.findings.empty() ? record.reason : headline(incident.findings.front());
  for (const Measurement& measurement : record.measurements) {
    // A wrong floor has a whole fleet observed, job after job. Of what passed, only the GPUs' identities are kept then.
    const bool wanted = kind != observed || measurement.check == "gpu" || checks.contains(measurement.check);
    if (measurement.node == node && wanted) incident.measurements.push_back(measurement);
  }
  for (const Exposure& exposure : record.exposures) {
    if (exposure.node == node && kind != doubted) incident.exposures.push_back(exposure);
  }
  return incident;
}

bool has_passed(const Record& record, const std::string& check) {
  Findings own = record.findings;
  std::erase_if(own, [&](const Finding& finding) {
    return finding.check != check || (!finding.node.empty() && finding.node != record.node);
  });
  const bool reused = std::ranges::any_of(record.measurements, [&](const Measurement& measurement) {
    return measurement.check == check && measurement.figures.contains(reused_figure);
  });
  // A check that does not apply to the node could never pass.
  return !reused && !own.empty() && overall(own) <= Verdict::warn;
}

// A drain's seeds hold until the node is resumed. Those of any other incident hold until the check has passed.
Settings open_seeds(const NodeIncidents& incidents, std::int64_t from) {
  Settings of_drain;
  Settings of_others;
  for (const NodeIncident& incident : incidents) {
    if (incident.kind == resumed) of_drain.clear();
    if (incident.kind == repaired) of_others.clear();
    for (const std::string& check : incident.checks) {
      if (incident.kind == cleared) of_others.erase(seed_setting(check));
    }
    if (incident.kind == drained) {
      of_drain = seeds_to_repeat(incident.findings);
    } else if (incident.time >= from) {
      for (const auto& [name, seed] : seeds_to_repeat(incident.findings)) of_others[name] = seed;
    }
  }
  of_drain.merge(of_others);
  return of_drain;
}

std::string span_in_words(std::chrono::seconds span) {
  if (span >= std::chrono::days(2)) return fmt::format("{} days", span / std::chrono::days(1));
  if (span >= std::chrono::hours(2)) return fmt::format("{} hours", span / std::chrono::hours(1));
  return fmt::format("{} s", span.count());
}

std::string_view offence_in_words(int drains, int crashes) {
  if (crashes == 0) return "drained";
  return drains == 0 ? "crashed" : "drained or crashed";
}

}  // namespace

NodeIncidents incidents_in(const Record& record) {
  NodeIncidents incidents;
  if (record.stage == Stage::gate) return incidents;
  std::set<std::string> suspects;
  for (const Finding& doubt : record.suspects) {
    if (!doubt.node.empty() && !doubt.check.empty()) suspects.insert(doubt.node);
  }
  for (const std::string& node : suspects) incidents.push_back(with_evidence(record, doubted, node));
  for (const std::string& node : record.would_drain) incidents.push_back(with_evidence(record, observed, node));
  for (const std::string& node : record.spared) incidents.push_back(with_evidence(record, spared, node));
  for (const std::string& node : record.crashed) {
    if (std::ranges::count(record.drained, node) == 0) incidents.push_back(with_evidence(record, crashed, node));
  }
  for (const std::string& node : record.drained) incidents.push_back(with_evidence(record, drained, node));
  if (record.remedy != Remedy::none) incidents.push_back(incident_of(record, remedied, record.node));
  if (record.resumed) incidents.push_back(incident_of(record, resumed, record.node));
  if (record.repaired) incidents.push_back(incident_of(record, repaired, record.node));
  return incidents;
}

std::set<std::string> open_checks(const NodeIncidents& incidents, IncidentKind kind, std::int64_t from) {
  std::set<std::string> checks;
  for (const NodeIncident& incident : incidents) {
    if (incident.kind == repaired || (incident.kind == drained && kind != doubted)) checks.clear();
    for (const std::string& check : incident.checks) {
      if (incident.kind == kind && incident.time >= from) checks.insert(check);
      if (incident.kind == cleared) checks.erase(check);
    }
  }
  return checks;
}

std::optional<NodeIncident> clearance(const Record& record, const NodeIncidents& earlier) {
  if (record.stage != Stage::sweep && record.stage != Stage::retest) return std::nullopt;
  NodeIncident incident = incident_of(record, cleared, record.node);
  auto checks = open_checks(earlier, doubted, 0);
  checks.merge(open_checks(earlier, observed, 0));
  checks.merge(open_checks(earlier, spared, 0));
  for (const std::string& check : checks) {
    if (has_passed(record, check)) incident.checks.push_back(check);
  }
  if (incident.checks.empty()) return std::nullopt;
  incident.reason = join(incident.checks) + " passed";
  return incident;
}

NodeSummary make_node_summary(const NodeIncidents& incidents, const HistorySettings& settings, std::int64_t now) {
  const std::int64_t from = now - settings.offender_window.count();
  NodeSummary node_summary{.seeds = open_seeds(incidents, from)};
  int drains = 0;
  int crashes = 0;
  int drills = 0;
  std::int64_t out_since = 0;
  for (const NodeIncident& incident : incidents) {
    if (incident.kind == crashed) {
      // Each of the node's jobs tells of it, and so may the daemon that saw it go.
      if (incident.time >= from && incident.time > out_since + one_crash_seconds) ++crashes;
      out_since = incident.time;
    } else if (incident.kind == resumed) {
      out_since = 0;
    } else if (incident.kind == repaired) {
      drains = crashes = drills = 0;
      node_summary.gave_wrong_result = false;
    } else if (incident.kind == drained) {
      node_summary.drained_at = incident.time;
      out_since = incident.time;
      // A leftover process or a setting is no sign of failing hardware.
      const bool only_unready = !incident.findings.empty() && incident.findings.front().reason == Reason::not_ready;
      const bool counts = incident.time >= from && !only_unready;
      drains += static_cast<int>(counts);
      drills += static_cast<int>(counts && is_drill(incident));
      node_summary.gave_wrong_result =
          std::ranges::count(incident.findings, Reason::wrong_result, &Finding::reason) > 0 ||
          std::ranges::count(incident.measurements, Outcome::wrong, &Measurement::outcome) > 0;
    }
  }
  if (drains + crashes >= settings.offender_drains) {
    node_summary.repeat_offender = fmt::format("{} {} times in {}", offence_in_words(drains, crashes), drains + crashes,
                                               span_in_words(settings.offender_window));
    if (drills > 0) node_summary.repeat_offender += fmt::format(", {} of them in a drill", drills);
  }
  auto suspects = open_checks(incidents, doubted, from);
  suspects.merge(open_checks(incidents, observed, from));
  for (const Check& check : checks()) {
    // Root never runs the owner's checks, so it could not clear the node of them.
    if (check.scope != Scope::owner && suspects.contains(std::string(check.name)))
      node_summary.suspected_checks.emplace_back(check.name);
  }
  return node_summary;
}

const NodeIncident* latest(const NodeIncidents& incidents, IncidentKind kind) {
  const NodeIncident* found = nullptr;
  for (const NodeIncident& incident : incidents) {
    if (incident.kind == kind) found = &incident;
  }
  return found;
}

const NodeIncident* open_drain(const NodeIncidents& incidents) {
  const NodeIncident* drain = latest(incidents, drained);
  const NodeIncident* back = latest(incidents, resumed);
  return drain != nullptr && (back == nullptr || back->time < drain->time) ? drain : nullptr;
}

bool is_drill(const NodeIncident& incident) {
  const auto is_real = [&](const Finding& finding) {
    return finding.drill.empty() && finding.node == incident.node &&
           (incident.kind == doubted || is_failure(finding.verdict));
  };
  return !incident.findings.empty() && !incident.findings.front().drill.empty() &&
         std::ranges::none_of(incident.findings, is_real);
}

}  // namespace sanity::store
