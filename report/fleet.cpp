#include "report/fleet.hpp"

#include <algorithm>

namespace sanity::report {
namespace {

// An incident has the time at which its stage began, and Slurm that of the drain.
constexpr std::int64_t longest_stage_seconds = 7200;
constexpr std::int64_t returned_seconds = 7 * store::seconds_per_day;

// An earlier drain's evidence would mislead. Slurm's time moves on when a reason is edited or the node is rebooted, so
// the same job, or the same failure, will do too.
bool is_evidence_of(const store::NodeIncident& incident, const Drained& drained, const DrainReason& reason) {
  return incident.time >= drained.since - longest_stage_seconds || (incident.job != 0 && reason.job == incident.job) ||
         (incident.job == reason.job && !incident.findings.empty() &&
          incident.findings.front().detail == reason.worst.detail &&
          incident.findings.front().check == reason.worst.check);
}

void explain_drain(Drained& drained, const DrainReason& reason, const store::NodeIncidents& incidents,
                   const Flags& flags) {
  FaultCase fault = case_of(drained.node, flags);
  fault.reason = reason;
  if (const store::NodeIncident* drain = store::open_drain(incidents);
      drain && is_evidence_of(*drain, drained, reason)) {
    drained.evidence = *drain;
    fault.evidence = drain;
    std::ranges::copy_if(incidents, std::back_inserter(drained.remedies), [&](const store::NodeIncident& incident) {
      return incident.kind == store::IncidentKind::remedied && incident.time >= drain->time;
    });
    fault.remedy = store::latest(drained.remedies, store::IncidentKind::remedied);
  }
  drained.drill = drained.evidence ? store::is_drill(*drained.evidence) : !reason.worst.drill.empty();
  drained.next = step_for_drain(fault);
}

const store::NodeIncident* latest_return(const store::NodeIncidents& incidents, std::int64_t from) {
  const auto found =
      std::ranges::find_if(incidents.rbegin(), incidents.rend(), [](const store::NodeIncident& incident) {
        return incident.kind == store::IncidentKind::resumed || incident.kind == store::IncidentKind::repaired;
      });
  return found != incidents.rend() && found->time >= from ? &*found : nullptr;
}

}  // namespace

const NodeFiles& Fleet::files_of(const std::string& node) const {
  static const NodeFiles none;
  const auto found = files.find(node);
  return found == files.end() ? none : found->second;
}

FleetJobs jobs_of(const Fleet& fleet, std::int64_t from) {
  FleetJobs jobs;
  for (const auto& [node, files] : fleet.files) {
    if (files.profile.time >= from) jobs.add(files.profile.jobs);
  }
  return jobs;
}

std::optional<Drained> find_drain(const Fleet& fleet, const std::string& node, const Flags& flags) {
  const store::NodeIncidents& incidents = fleet.files_of(node).incidents;
  Drained drained;
  if (fleet.states) {
    const auto state = fleet.states->find(node);
    if (state == fleet.states->end() || !state->second.out_of_service) return std::nullopt;
    drained = {.node = node, .reason = state->second.reason, .since = state->second.since};
  } else if (const store::NodeIncident* drain = store::open_drain(incidents)) {
    drained = {.node = node, .reason = std::string(drain_prefix) + drain->reason, .since = drain->time};
  } else {
    return std::nullopt;
  }
  const auto reason = parse_drain_reason(drained.reason);
  drained.ours = reason.has_value();
  if (reason) {
    explain_drain(drained, *reason, incidents, flags);
  } else {
    drained.next.text = "Someone else took it out of service, and sanity-check leaves it to them.";
  }
  return drained;
}

std::int64_t current_since(const Config& config, std::int64_t now) {
  return now - std::max<std::int64_t>(config.history.offender_window.count(), returned_seconds);
}

FleetReport make_fleet_report(const Fleet& fleet, const Config& config, std::int64_t now,
                              const std::set<std::string>& nodes) {
  const std::int64_t from = now - config.history.offender_window.count();
  const FleetJobs jobs = jobs_of(fleet, from);
  FleetReport report{.slowest = slowest_gpus(fleet, nodes, config.thresholds, from), .notes = fleet.notes};
  const auto add = [&](const std::string& node) {
    const NodeFiles& files = fleet.files_of(node);
    Flags flags = flag_node(node, files.profile, files.incidents, jobs, config, now);
    if (auto drained = find_drain(fleet, node, flags)) {
      report.drained.push_back(std::move(*drained));
    } else {
      advise_on_suspect(flags);
      if (const auto* back = latest_return(files.incidents, now - returned_seconds)) report.returned.push_back(*back);
    }
    for (Flag& flag : flags)
      (flag.kind == FlagKind::inconclusive ? report.inconclusive : report.suspects).push_back(std::move(flag));
    ++report.node_count;
  };
  if (!nodes.empty()) {
    for (const std::string& node : nodes) add(node);
  } else if (fleet.states) {
    for (const auto& [node, state] : *fleet.states) add(node);
  } else {
    for (const auto& [node, files] : fleet.files) add(node);
  }
  std::ranges::stable_sort(report.drained, std::greater(), &Drained::ours);
  std::ranges::stable_sort(report.suspects, {}, &Flag::kind);
  std::ranges::stable_sort(report.returned, std::greater(), &store::NodeIncident::time);
  return report;
}

}  // namespace sanity::report
