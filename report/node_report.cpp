// The report of `history`: all that is on file of one node.
#include <algorithm>

#include "report/fleet.hpp"

namespace sanity::report {
namespace {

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

NodeReport make_node_report(const Fleet& fleet, const FleetJobs& jobs, const std::string& node,
                            store::Timeline timeline, const Config& config, std::int64_t now) {
  const NodeFiles& files = fleet.files_of(node);
  NodeReport report{.node = node,
                    .state = "unknown",
                    .profile = files.profile,
                    .timeline = std::move(timeline),
                    .incidents = files.incidents,
                    .exposures = without_incident(files),
                    .notes = fleet.notes};
  recover_from_evidence(report);
  report.flags = flag_node(node, report.profile, files.incidents, jobs, config, now);
  report.drained = find_drain(fleet, node, report.flags);
  if (!report.drained) advise_on_suspect(report.flags);
  if (!fleet.states || !fleet.states->contains(node)) return report;
  report.state = report.drained ? "out of service" : "in service";
  if (const store::NodeIncident* drain = store::open_drain(files.incidents); drain && !report.drained)
    report.ended_drain = drain->time;
  return report;
}

}  // namespace sanity::report
