#include "report/stats/node_life.hpp"

#include <limits>
#include <set>

namespace sanity::report::stats {
namespace {

using store::IncidentKind;

// Whatever is told of a node within this time is one fault, though each stage may see it by another check.
constexpr std::int64_t one_burst_seconds = 1800;
constexpr std::int64_t clocks_differ_seconds = 60;
constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();
constexpr const char* crash_cause = "crash";

// One or more events with no return to service between them. The first says whose it is.
struct Absence {
  std::int64_t start = 0;
  std::int64_t end = never;
  std::optional<DrainReason> ours;
  bool died = false;
  bool claimed = false;
};

// What is known of a fault while the incidents are gone through.
struct Trail {
  std::int64_t last_seen = 0;
  std::set<std::string> checks;
  bool crashed = false;
  bool closed = false;
  std::int64_t drained_at = 0;
  std::int64_t resumed_at = 0;
  bool resume_noticed_late = false;
};

NodeFault fault_from(const Finding& worst, std::int64_t time, bool crashed) {
  return {.time = time,
          .cause = crashed ? crash_cause : std::string(name_of(worst.reason)),
          .check = crashed ? "host" : worst.check,
          .summary = printable(crashed && worst.check.empty() ? stopped_answering : headline(worst), 200),
          .not_ready = !crashed && worst.reason == Reason::not_ready};
}

NodeFault fault_from(const store::NodeIncident& incident) {
  const Finding worst = incident.findings.empty() ? Finding{.reason = Reason::unhealthy} : incident.findings.front();
  // A node that has died is drained by those that saw it go.
  const bool lost = worst.check == "host" && worst.detail == stopped_answering;
  NodeFault fault = fault_from(worst, incident.time, incident.kind == IncidentKind::crashed || lost);
  fault.drill = store::is_drill(incident);
  fault.only_observed = incident.kind == IncidentKind::observed;
  return fault;
}

std::vector<Absence> absences_in(const SlurmsView& slurm, std::int64_t now) {
  std::vector<slurm::NodeEvent> events = slurm.events;
  const bool is_out = slurm.state && slurm.state->out_of_service;
  const bool has_open_event = !events.empty() && events.back().end == 0;
  // A node that is still draining has no event yet.
  if (is_out && !has_open_event) events.push_back({slurm.state->since, 0, slurm.state->reason, slurm.state->died});
  // slurmdbd has yet to hear of the resume, or never will hear of a node that was removed.
  if (slurm.state && !is_out && has_open_event) events.back().end = now;
  if (slurm.answered && !slurm.state && has_open_event) events.pop_back();

  std::vector<Absence> absences;
  for (const slurm::NodeEvent& event : events) {
    const Absence next{event.start, event.end == 0 ? never : event.end, parse_drain_reason(event.reason), event.died};
    Absence* last = absences.empty() ? nullptr : &absences.back();
    // We drain only nodes that are in service, so a new drain of ours shows that the node was back for a moment.
    const bool drained_anew = last != nullptr && next.ours && (!last->ours || last->ours->job != next.ours->job);
    if (last != nullptr && next.start <= last->end && (!drained_anew || next.start < last->end)) {
      last->end = std::max(last->end, next.end);
    } else {
      absences.push_back(next);
    }
  }
  return absences;
}

class Tracer {
 public:
  Tracer(const SlurmsView& slurm, std::int64_t now) : slurm_(slurm), now_(now), absences_(absences_in(slurm, now)) {}

  NodeLife trace(const store::NodeIncidents& incidents) {
    for (const store::NodeIncident& incident : incidents) follow(incident);
    for (std::size_t fault = 0; fault < trails_.size(); ++fault) {
      if (trails_[fault].drained_at > 0) add_outage_of_drain(fault);
    }
    for (const Absence& absence : absences_) {
      if (!absence.claimed) add_outage(absence.start, absence, fault_behind(absence));
    }
    return std::move(life_);
  }

 private:
  void follow(const store::NodeIncident& incident) {
    using enum IncidentKind;
    if (incident.kind == observed || incident.kind == spared || incident.kind == crashed || incident.kind == drained) {
      add_sighting(incident);
      return;
    }
    for (std::size_t index = 0; index < trails_.size(); ++index) {
      Trail& trail = trails_[index];
      if (trail.closed) continue;
      const bool is_out = trail.drained_at > 0;
      if (incident.kind == remedied && is_out) life_.faults[index].remedied = true;
      if (incident.kind == resumed && is_out) {
        trail.resumed_at = incident.time;
        trail.resume_noticed_late = incident.by == "scontrol";
      }
      if (incident.kind == cleared && !is_out) {
        for (const std::string& check : incident.checks) trail.checks.erase(check);
        trail.closed = trail.checks.empty() && !trail.crashed;
      }
      if (incident.kind == resumed || (incident.kind == repaired && !is_out)) trail.closed = true;
    }
  }

  void add_sighting(const store::NodeIncident& incident) {
    const NodeFault seen = fault_from(incident);
    std::size_t index = trails_.size();
    for (std::size_t earlier = 0; earlier < trails_.size(); ++earlier) {
      if (is_same_fault(earlier, seen, incident)) index = earlier;
    }
    const bool drains = incident.kind == IncidentKind::drained;
    // Only a node in service is drained, so whatever had taken it out before is over.
    for (std::size_t earlier = 0; drains && earlier < trails_.size(); ++earlier) {
      if (earlier != index && trails_[earlier].drained_at > 0) trails_[earlier].closed = true;
    }
    if (index == trails_.size()) {
      life_.faults.push_back(seen);
      trails_.emplace_back();
    }
    Trail& trail = trails_[index];
    trail.last_seen = incident.time;
    trail.checks.insert(incident.checks.begin(), incident.checks.end());
    trail.crashed = trail.crashed || seen.cause == crash_cause;
    if (drains && trail.drained_at == 0) trail.drained_at = incident.time;
    life_.faults[index].jobs.emplace_back(incident.job, incident.time);
  }

  bool is_same_fault(std::size_t index, const NodeFault& seen, const store::NodeIncident& incident) const {
    const NodeFault& fault = life_.faults[index];
    const Trail& trail = trails_[index];
    const std::int64_t gap = incident.time - trail.last_seen;
    if (trail.closed || gap > one_fault_seconds || fault.drill != seen.drill || fault.not_ready != seen.not_ready ||
        fault.only_observed != seen.only_observed)
      return false;
    if (trail.drained_at > 0) {
      const auto came_back = [&](const Absence& absence) {
        return absence.start >= trail.drained_at && absence.end <= incident.time;
      };
      if (std::ranges::any_of(absences_, came_back)) return false;
      // Two stages may drain at once, and a node may die under the jobs that it still has.
      return gap <= one_burst_seconds || incident.kind == IncidentKind::crashed;
    }
    const auto failed_before = [&](const std::string& check) { return trail.checks.contains(check); };
    return gap <= one_burst_seconds || (!trail.crashed && std::ranges::any_of(incident.checks, failed_before));
  }

  void add_outage(std::int64_t start, const Absence& absence, std::optional<std::size_t> fault) {
    const bool open = absence.end == never;
    life_.outages.push_back(
        {start, std::max(start, open ? now_ : absence.end), open ? OutageEnd::open : OutageEnd::recorded, fault});
  }

  void add_outage_of_drain(std::size_t fault) {
    const Trail& trail = trails_[fault];
    const std::int64_t start = trail.drained_at;
    std::int64_t next_drain = never;
    for (const Trail& other : trails_) {
      if (other.drained_at > start) next_drain = std::min(next_drain, other.drained_at);
    }
    const auto follows_drain = [&](const Absence& absence) {
      const bool in_time = absence.start >= start - clocks_differ_seconds && absence.start < next_drain &&
                           (trail.resumed_at == 0 || absence.start <= trail.resumed_at + clocks_differ_seconds);
      // An administrator may have put a reason of their own in the place of ours.
      const bool taken_over = absence.end > start && absence.start <= start + one_fault_seconds &&
                              (trail.resumed_at == 0 || absence.start <= trail.resumed_at);
      return !absence.claimed && in_time && absence.end >= start && (absence.ours || taken_over);
    };
    if (const auto found = std::ranges::find_if(absences_, follows_drain); found != absences_.end()) {
      found->claimed = true;
      add_outage(start, *found, fault);
      return;
    }
    NodeOutage outage{start, std::min(next_drain, now_), OutageEnd::unknown, fault};
    for (const Absence& absence : absences_) {
      if (absence.start > start) outage.end = std::min(outage.end, absence.start);
    }
    if (trail.resumed_at > 0) {
      outage.end = trail.resumed_at;
      outage.how = trail.resume_noticed_late ? OutageEnd::noticed : OutageEnd::recorded;
    } else if (!slurm_.answered && outage.end == now_) {
      outage.how = OutageEnd::presumed_open;
    }
    life_.outages.push_back(outage);
  }

  // For an absence that no drain on file accounts for.
  std::optional<std::size_t> fault_behind(const Absence& absence) {
    if (!absence.ours && !absence.died) return std::nullopt;
    // A node tells of its own crash only when it is back.
    const std::int64_t latest = std::min(absence.end, now_) + one_burst_seconds;
    for (std::size_t index = 0; absence.died && index < trails_.size(); ++index) {
      const Trail& trail = trails_[index];
      if (trail.crashed && trail.last_seen >= absence.start - one_burst_seconds && life_.faults[index].time <= latest) {
        life_.faults[index].time = std::min(life_.faults[index].time, absence.start);
        return index;
      }
    }
    const DrainReason drain = absence.ours.value_or(DrainReason());
    NodeFault& fault = life_.faults.emplace_back(fault_from(drain.worst, absence.start, absence.died || drain.silent));
    fault.drill = !drain.worst.drill.empty();
    fault.jobs.emplace_back(drain.job, absence.start);
    trails_.push_back({.last_seen = absence.start, .crashed = absence.died});
    return life_.faults.size() - 1;
  }

  const SlurmsView& slurm_;
  std::int64_t now_;
  std::vector<Absence> absences_;
  NodeLife life_;
  std::vector<Trail> trails_;  // one for each fault
};

}  // namespace

NodeLife trace_node(const store::NodeIncidents& incidents, const SlurmsView& slurm, std::int64_t now) {
  return Tracer(slurm, now).trace(incidents);
}

}  // namespace sanity::report::stats
