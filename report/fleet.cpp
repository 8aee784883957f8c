#include "report/fleet.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/statistics.hpp"
#include "core/policy/decision.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t most_slow_gpus = 10;
// An incident has the time at which its stage began, and Slurm that of the drain.
constexpr std::int64_t longest_stage_seconds = 7200;

FleetJobs jobs_of(const Fleet& fleet, std::int64_t from) {
  FleetJobs jobs;
  for (const auto& [node, files] : fleet.files) {
    if (files.profile.time >= from) jobs.add(files.profile.jobs);
  }
  return jobs;
}

const NodeFiles& files_of(const Fleet& fleet, const std::string& node) {
  static const NodeFiles none;
  const auto found = fleet.files.find(node);
  return found == fleet.files.end() ? none : found->second;
}

// The latest drain, unless we have returned the node since.
const store::NodeIncident* open_drain(const store::NodeIncidents& incidents) {
  const store::NodeIncident* drain = store::latest(incidents, store::IncidentKind::drained);
  const store::NodeIncident* back = store::latest(incidents, store::IncidentKind::resumed);
  return drain != nullptr && (back == nullptr || back->time < drain->time) ? drain : nullptr;
}

std::string next_step(const Drained& drained, const Flags& flags, const store::NodeSummary& node_summary) {
  const std::string& node = drained.node;
  if (!drained.ours) return "Someone else took it out of service, and sanity-check leaves it to them.";
  const std::string repaired = fmt::format("After the repair, run 'sanity-check resume --repaired {}'.", node);
  const std::string node_summary_command = fmt::format("'sanity-check history {} --rma'", node);
  if (const auto rma = std::ranges::find(flags, FlagKind::rma, &Flag::kind); rma != flags.end()) {
    return fmt::format("Replace {}: {}. Send the vendor {}. {}", rma->device, rma->summary, node_summary_command,
                       repaired);
  }
  if (drained.evidence && node_summary.gave_wrong_result) {
    return fmt::format(
        "It gave a wrong result, which a later pass does not undo. Have it repaired; {} has the facts. {}",
        node_summary_command, repaired);
  }
  if (parse_drain_reason(drained.reason).value_or(DrainReason()).worst.reason == Reason::not_ready) {
    return fmt::format(
        "Its hardware may be sound. End the process, start the service or undo the setting that the reason names, and "
        "run 'sanity-check resume {}'.",
        node);
  }
  if (!node_summary.repeat_offender.empty()) {
    return fmt::format("It is a repeat offender, {}. Look for the cause in 'sanity-check history {}'. {}",
                       node_summary.repeat_offender, node, repaired);
  }
  return fmt::format(
      "See with 'sanity-check retest {0}' whether it still fails. Once the cause is removed, run 'sanity-check resume "
      "{0}', with --repaired if hardware was changed.",
      node);
}

std::optional<Drained> find_drain(const Fleet& fleet, const std::string& node, const Flags& flags,
                                  const store::NodeSummary& node_summary) {
  const store::NodeIncident* incident = open_drain(files_of(fleet, node).incidents);
  Drained drained{.node = node};
  if (fleet.states) {
    const auto state = fleet.states->find(node);
    if (state == fleet.states->end() || !state->second.out_of_service) return std::nullopt;
    drained = {node, state->second.our_drain().has_value(), state->second.reason, state->second.since};
  } else if (incident != nullptr) {
    drained = {node, true, std::string(drain_prefix) + incident->reason, incident->time};
  } else {
    return std::nullopt;
  }
  // An earlier drain's evidence would mislead.
  if (drained.ours && incident != nullptr &&
      (incident->time >= drained.since - longest_stage_seconds ||
       (incident->job != 0 && parse_drain_reason(drained.reason)->job == incident->job))) {
    drained.evidence = *incident;
  }
  drained.next_step = next_step(drained, flags, node_summary);
  return drained;
}

std::vector<SlowGpu> slowest_gpus(const Fleet& fleet, std::int64_t from) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<SlowGpu>> alike;
  for (const auto& [node, files] : fleet.files) {
    for (const store::DeviceProfile& device : files.profile.devices) {
      for (const store::Speed& speed : device.speeds) {
        if (device.replaced || speed.time < from || speed.value <= 0) continue;
        const std::string model = device.fact("model");
        alike[{model, speed.series.workload, speed.series.limits}].push_back({node, device.label, model, speed});
      }
    }
  }
  std::vector<SlowGpu> slowest;
  for (auto& [likeness, gpus] : alike) {
    std::vector<double> values;
    for (const SlowGpu& gpu : gpus) values.push_back(gpu.speed.value);
    const double median = base::median(values);
    for (SlowGpu& gpu : gpus) {
      gpu.fleet_median = median;
      if (gpu.speed.value < median) slowest.push_back(std::move(gpu));
    }
  }
  std::ranges::stable_sort(slowest, {}, [](const SlowGpu& gpu) { return gpu.speed.value / gpu.fleet_median; });
  slowest.resize(std::min(slowest.size(), most_slow_gpus));
  return slowest;
}

// A reimaged node has forgotten what its incidents still tell, and a dead one may never have published it.
void recover_from_evidence(NodeReport& report) {
  auto& devices = report.profile.devices;
  auto& log = report.timeline.kernel_log;
  for (std::size_t index = report.incidents.size(); index-- > 0;) {
    const store::NodeIncident& incident = report.incidents[index];
    for (store::DeviceProfile& device : store::devices_in(incident.measurements, incident.time)) {
      if (std::ranges::count(devices, device.id, &store::DeviceProfile::id) > 0) continue;
      device.replaced = std::ranges::count(devices, device.label, &store::DeviceProfile::label) > 0;
      devices.push_back(std::move(device));
    }
    for (store::Entry& entry : store::kernel_messages_in(incident.measurements, incident.time, incident.job)) {
      const auto same = [&](const store::Entry& known) {
        return known.kind == entry.kind && known.subject == entry.subject &&
               known.time / store::seconds_per_day == entry.time / store::seconds_per_day;
      };
      if (std::ranges::none_of(log, same)) log.push_back(std::move(entry));
    }
  }
  std::ranges::stable_sort(log, std::greater(), &store::Entry::time);
}

Exposures without_incident(const NodeFiles& files) {
  Exposures exposures = files.exposures;
  for (const store::NodeIncident& incident : files.incidents) {
    for (const Exposure& filed : incident.exposures) {
      std::erase_if(exposures, [&](const Exposure& exposure) {
        return exposure.device == filed.device && std::ranges::all_of(exposure.jobs, [&](const ExposedJob& job) {
                 return std::ranges::count(filed.jobs, job) > 0;
               });
      });
    }
  }
  return exposures;
}

}  // namespace

FleetReport make_fleet_report(const Fleet& fleet, const Config& config, std::int64_t now) {
  const std::int64_t from = now - config.history.offender_window.count();
  const FleetJobs jobs = jobs_of(fleet, from);
  FleetReport report{.slowest = slowest_gpus(fleet, from), .notes = fleet.notes};
  const auto add = [&](const std::string& node) {
    const NodeFiles& files = files_of(fleet, node);
    const Flags flags = flag_node(node, files.profile, files.incidents, jobs, config, now);
    for (const Flag& flag : flags)
      (flag.kind == FlagKind::inconclusive ? report.inconclusive : report.suspects).push_back(flag);
    if (auto drained = find_drain(fleet, node, flags, store::make_node_summary(files.incidents, config.history, now)))
      report.drained.push_back(std::move(*drained));
    ++report.node_count;
  };
  if (fleet.states) {
    for (const auto& [node, state] : *fleet.states) add(node);
  } else {
    for (const auto& [node, files] : fleet.files) add(node);
  }
  std::ranges::stable_sort(report.drained, std::greater(), &Drained::ours);
  std::ranges::stable_sort(report.suspects, {}, &Flag::kind);
  return report;
}

NodeReport make_node_report(const Fleet& fleet, const std::string& node, store::Timeline timeline, const Config& config,
                            std::int64_t now) {
  const NodeFiles& files = files_of(fleet, node);
  NodeReport report{.node = node,
                    .state = "unknown",
                    .profile = files.profile,
                    .timeline = std::move(timeline),
                    .incidents = files.incidents,
                    .exposures = without_incident(files),
                    .notes = fleet.notes};
  recover_from_evidence(report);
  const FleetJobs jobs = jobs_of(fleet, now - config.history.offender_window.count());
  report.flags = flag_node(node, report.profile, files.incidents, jobs, config, now);
  report.drained =
      find_drain(fleet, node, report.flags, store::make_node_summary(files.incidents, config.history, now));
  if (fleet.states && fleet.states->contains(node)) report.state = report.drained ? "out of service" : "in service";
  return report;
}

}  // namespace sanity::report
