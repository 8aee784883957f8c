// The JSON forms of the reports of `nodes` and `history`; docs/history.md describes them.
#include "report/fleet.hpp"
#include "store/node_json.hpp"

namespace sanity::report {

SANITY_JSON_FIELDS(Flag, kind, node, device, summary)
SANITY_JSON_FIELDS(SlowGpu, node, label, model, speed, fleet_median)

// NOLINTNEXTLINE(misc-use-internal-linkage)
void to_json(Json& json, const Drained& drained) {
  json = {{"node", drained.node},   {"ours", drained.ours},           {"reason", drained.reason},
          {"since", drained.since}, {"next_step", drained.next_step}, {"evidence", nullptr}};
  if (drained.evidence) json["evidence"] = *drained.evidence;
}

std::string to_json_text(const FleetReport& report) {
  return dump_report({{"node_count", report.node_count},
                      {"drained", report.drained},
                      {"suspects", report.suspects},
                      {"inconclusive", report.inconclusive},
                      {"slowest", report.slowest},
                      {"notes", report.notes}});
}

std::string to_json_text(const NodeReport& report) {
  return dump_report({{"node", report.node},
                      {"state", report.state},
                      {"drained", report.drained ? Json(*report.drained) : Json()},
                      {"time", report.profile.time},
                      {"flags", report.flags},
                      {"devices", report.profile.devices},
                      {"jobs", report.profile.jobs},
                      {"curves", report.timeline.curves},
                      {"coverage", report.timeline.coverage},
                      {"findings", report.timeline.findings},
                      {"incidents", report.incidents},
                      {"exposures", report.exposures},
                      {"notes", report.notes}});
}

std::string to_rma_json_text(const NodeReport& report) {
  Json devices = Json::array();
  for (const store::DeviceProfile& device : report.profile.devices)
    devices.emplace_back(device)["rma_reason"] = rma_reason(device);
  // A vendor has no business with the jobs of the site's users.
  store::NodeIncidents incidents = report.incidents;
  for (store::NodeIncident& incident : incidents) incident.exposures.clear();
  return dump_report({{"node", report.node},
                      {"devices", devices},
                      {"incidents", incidents},
                      {"kernel_log", report.timeline.kernel_log},
                      {"notes", report.notes}});
}

}  // namespace sanity::report
