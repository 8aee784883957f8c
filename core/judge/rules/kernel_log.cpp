#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "core/judge/assess.hpp"
#include "core/judge/kernel_log/sighting.hpp"

namespace sanity::inline core {
namespace {

struct NodeGpu {
  std::string label;
  bool own = false;
  bool busy = false;  // some process is on it, although this job's have ended
};

using NodeGpus = std::map<std::string, NodeGpu>;  // by slot

NodeGpus gpus_beside(const std::vector<Measurement>& beside) {
  NodeGpus gpus;
  const auto check = std::ranges::find(beside, "gpu", &Measurement::check);
  if (check == beside.end()) return gpus;
  for (const Reading& gpu : check->readings) {
    if (!gpu.facts.contains("bus_id")) continue;
    const auto is_set = [&](const char* key) { return gpu.numbers.contains(key) && gpu.numbers.at(key) > 0; };
    gpus[lower(slot_of(gpu.facts.at("bus_id")))] = {gpu.subject, is_set("own"), is_set("processes")};
  }
  return gpus;
}

// A sighting, as it bears on this node and this job.
struct Incident {
  Sighting sighting;
  EventVerdict verdict = EventVerdict::none;
  std::string label;
  bool fresh = false;       // no earlier look has reported it
  bool met_by_job = false;  // since the prolog, on the job's GPUs or on something that it depends on
  bool shared = false;      // another job may have been on the same GPU
  bool acknowledged = false;
  int followers = 0;

  bool holds() const { return verdict == EventVerdict::drain && !acknowledged; }
  bool broke_job() const { return met_by_job && (verdict == EventVerdict::drain || (sighting.ends_job && !shared)); }
};

struct LogLook {
  const RuleContext& context;
  NodeGpus gpus;
  LogState last;
  std::optional<std::int64_t> job_start;
};

bool serves_every_job(EventSource source) {
  return source == EventSource::adapter || source == EventSource::host;
}

Incident weigh(const LogLook& look, Sighting sighting) {
  // The GPU may have left sysfs by now.
  if (const std::string slot(slot_of(sighting.address));
      sighting.source == EventSource::pcie && look.gpus.contains(slot)) {
    sighting.source = EventSource::gpu;
    sighting.gpus = {slot};
  }
  Incident incident{
      .verdict = overridden(sighting.code, sighting.follows, sighting.verdict, look.context.site.event_overrides),
      .fresh = sighting.last >= look.last.next,
      .shared = sighting.in_mig_instance,
      .acknowledged = look.context.resumed || sighting.last < look.last.acknowledged};
  if (sighting.source == EventSource::pcie) incident.verdict = std::min(incident.verdict, EventVerdict::warn);

  const bool has_gpus = std::ranges::any_of(look.gpus, [](const auto& gpu) { return gpu.second.own; });
  bool depends = serves_every_job(sighting.source) || (sighting.source == EventSource::nvswitch && has_gpus);
  for (const std::string& slot : sighting.gpus) {
    const auto gpu = look.gpus.find(slot);
    if (gpu == look.gpus.end()) continue;
    if (sighting.gpus.size() == 1) incident.label = gpu->second.label;
    depends |= gpu->second.own;
    incident.shared |= gpu->second.busy;
  }
  incident.met_by_job = depends && look.job_start && sighting.last >= *look.job_start;
  incident.sighting = std::move(sighting);
  return incident;
}

// What is held and what was just read, with the likeliest cause first.
std::vector<Incident> incidents_of(const LogLook& look, const LogState& now) {
  std::vector<Incident> incidents;
  for (const Sighting& held : look.last.sightings) {
    incidents.push_back(weigh(look, held));
    incidents.back().fresh = false;
  }
  for (Sighting sighting : now.sightings) {
    const auto held =
        std::ranges::find(incidents, sighting.subject(), [](const Incident& i) { return i.sighting.subject(); });
    if (held != incidents.end()) {
      const bool overlaps = sighting.drill || sighting.first <= held->sighting.last;
      sighting.count =
          overlaps ? std::max(sighting.count, held->sighting.count) : sighting.count + held->sighting.count;
      sighting.first = std::min(sighting.first, held->sighting.first);
      sighting.remedy = std::max(sighting.remedy, held->sighting.remedy);
      incidents.erase(held);
    }
    incidents.push_back(weigh(look, sighting));
    // A drill that is still switched on strikes anew after a resume.
    if (sighting.drill) incidents.back().acknowledged = false;
  }
  std::ranges::stable_sort(incidents, {}, [](const Incident& incident) {
    return std::tuple(!incident.holds(), incident.verdict != EventVerdict::drain, incident.sighting.role,
                      incident.sighting.first);
  });
  return incidents;
}

bool explains(const Incident& cause, const Incident& other) {
  const Sighting& a = cause.sighting;
  const Sighting& b = other.sighting;
  if (a.code == b.code && a.address == b.address && other.verdict != EventVerdict::app) return true;
  // A program's illegal access over NVLink is logged by each of its GPUs, several times over.
  if (cause.verdict == EventVerdict::app && a.role == EventRole::link) {
    return other.verdict == EventVerdict::app && b.role != EventRole::root;
  }
  if (cause.verdict != EventVerdict::drain && !a.ends_job) return false;
  // A program that trips after its hardware has failed has no bug to be told of.
  if (other.verdict == EventVerdict::app) return cause.broke_job() && b.first > a.first;
  if (b.role == EventRole::root || cause.verdict < other.verdict) return false;
  return !serves_every_job(a.source) && (a.role != EventRole::echo || other.verdict != EventVerdict::drain);
}

bool is_news(const Incident& incident) {
  if (incident.verdict == EventVerdict::none) return false;
  // Only a GPU tells whose program it was.
  if (incident.verdict == EventVerdict::app) return incident.met_by_job && incident.sighting.source == EventSource::gpu;
  return incident.holds() || incident.fresh || incident.met_by_job;
}

// Each cause once, with a count of the messages that followed from it.
std::vector<Incident> causes_among(const std::vector<Incident>& incidents) {
  std::vector<Incident> causes;
  for (const bool programs : {false, true}) {
    for (const Incident& incident : incidents) {
      if (!is_news(incident) || (incident.verdict == EventVerdict::app) != programs) continue;
      const auto cause = std::ranges::find_if(causes, [&](const Incident& c) { return explains(c, incident); });
      if (cause == causes.end()) {
        causes.push_back(incident);
      } else {
        ++cause->followers;
        // The driver's reaction may ask for more than the cause does, but a cause that needs a technician still does.
        if (Remedy& remedy = cause->sighting.remedy;
            remedy != Remedy::none && incident.holds() && !incident.sighting.drill)
          remedy = std::max(remedy, incident.sighting.remedy);
        cause->met_by_job |= incident.broke_job();
      }
    }
  }
  return causes;
}

Symptom symptom_of(const Incident& incident) {
  const Sighting& sighting = incident.sighting;
  Symptom symptom{.device = incident.label,
                  .verdict = incident.holds() ? Verdict::fault : Verdict::warn,
                  .summary = title_of(sighting.code, sighting.follows) + ", " + sighting.summary,
                  .cause = incident.broke_job() ? Cause::hardware : Cause::none};
  if (incident.holds() && !sighting.drill) symptom.remedy = sighting.remedy;
  if (!sighting.address.empty()) symptom.summary += " at " + sighting.address;
  if (sighting.count > 1) symptom.summary += fmt::format(", {} messages", sighting.count);
  if (incident.followers > 0) symptom.summary += fmt::format(", and {} related", incident.followers);
  if (sighting.source == EventSource::pcie) symptom.summary += "; no GPU, switch or adapter is affected";
  if (incident.verdict == EventVerdict::drain && incident.acknowledged)
    symptom.summary += "; the node was resumed since";
  if (incident.verdict == EventVerdict::app && incident.shared) {
    symptom.summary += "; the GPU is shared, so it may be another job's";
  } else if (incident.verdict == EventVerdict::app) {
    symptom.summary += ". " + sighting.next_step;
    symptom.cause = Cause::application;
  }
  return symptom;
}

void note_blind_spots(const LogState& now, bool looked_before, Assessment& assessment) {
  const auto add = [&](Verdict verdict, std::string summary) {
    assessment.symptoms.push_back({.verdict = verdict, .summary = std::move(summary)});
  };
  if (!now.error.empty()) add(Verdict::inconclusive, "cannot read /dev/kmsg: " + now.error);
  if (now.omitted > 0) add(Verdict::warn, fmt::format("{} more events are not listed; see dmesg", now.omitted));
  if (now.overwritten == 0) return;
  // On a node that has been up for months, the very first look always comes too late for some.
  if (looked_before) {
    add(Verdict::warn, fmt::format("{} records were overwritten unread; raise log_buf_len", now.overwritten));
  } else {
    assessment.summary += fmt::format("; the first {} of this boot are gone", now.overwritten);
  }
}

}  // namespace

Assessment assess_kernel_log(const Measurement& measurement, const RuleContext& context) {
  const LogState now = log_state_in(measurement.readings);
  LogLook look{context, gpus_beside(context.beside), log_state_in(context.remembered, now.boot_id)};
  const LogState prolog = log_state_in(context.at_prolog);
  if (context.epilog && prolog.known && prolog.boot_id == now.boot_id && prolog.error.empty()) {
    look.job_start = prolog.next;
  }

  const std::vector<Incident> incidents = incidents_of(look, now);
  Assessment assessment{.summary = counted(now.records, "new record")};
  for (const Incident& cause : causes_among(incidents)) assessment.symptoms.push_back(symptom_of(cause));
  note_blind_spots(now, look.last.known, assessment);

  LogState kept{
      .boot_id = now.boot_id, .next = now.next, .acknowledged = context.resumed ? now.next : look.last.acknowledged};
  for (const Incident& incident : incidents) {
    if (incident.holds()) kept.sightings.push_back(incident.sighting);
  }
  assessment.remember = as_readings(kept);
  return assessment;
}

}  // namespace sanity::inline core
