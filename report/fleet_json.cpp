// The JSON forms of the reports of `nodes` and `history`; docs/reference/json.md describes them.
#include "report/fleet.hpp"
#include "report/ticket.hpp"
#include "store/node_json.hpp"

namespace sanity::report {
namespace {

Json incident_json(const store::NodeIncident& incident) {
  Json json = incident;
  json["drill"] = store::is_drill(incident);
  return json;
}

Json incident_or_null(const std::optional<store::NodeIncident>& incident) {
  return incident ? incident_json(*incident) : Json();
}

Json incidents_json(const store::NodeIncidents& incidents) {
  Json list = Json::array();
  for (const store::NodeIncident& incident : incidents) list.push_back(incident_json(incident));
  return list;
}

std::string dump_of_nodes(const Json& list) {
  return dump_report(list.size() == 1 ? list.front() : Json{{"nodes", list}});
}

}  // namespace

SANITY_JSON_FIELDS(SlowGpu, node, label, model, speed, fleet_median, failed, drill)

// NOLINTBEGIN(misc-use-internal-linkage): the library finds them by their arguments
void to_json(Json& json, const Flag& flag) {
  json = {{"kind", flag.kind},
          {"node", flag.node},
          {"device", flag.device},
          {"summary", flag.summary},
          {"drill", flag.evidence && store::is_drill(*flag.evidence)},
          {"evidence", incident_or_null(flag.evidence)},
          {"next_action", flag.next.action},
          {"next_step", flag.next.text}};
}

void to_json(Json& json, const Drained& drained) {
  json = {{"node", drained.node},
          {"ours", drained.ours},
          {"reason", drained.reason},
          {"since", drained.since},
          {"drill", drained.drill},
          {"evidence", incident_or_null(drained.evidence)},
          {"remedies", incidents_json(drained.remedies)},
          {"next_action", drained.next.action},
          {"next_step", drained.next.text}};
}

void to_json(Json& json, const NodeReport& report) {
  json = {{"node", report.node},
          {"state", report.state},
          {"drained", report.drained ? Json(*report.drained) : Json()},
          {"time", report.profile.time},
          {"flags", report.flags},
          {"devices", report.profile.devices},
          {"jobs", report.profile.jobs},
          {"curves", report.timeline.curves},
          {"coverage", report.timeline.coverage},
          {"findings", report.timeline.findings},
          {"incidents", incidents_json(report.incidents)},
          {"exposures", report.exposures},
          {"notes", report.notes}};
}

void to_json(Json& json, const VendorTicket& ticket) {
  Json devices = Json::array();
  for (const store::DeviceProfile& device : ticket.devices)
    devices.emplace_back(device)["rma_reason"] = rma_reason(device);
  Json kernel_log = Json::array();
  for (const KernelQuote& quote : ticket.kernel_log) kernel_log.emplace_back(quote.entry)["lines"] = quote.lines;
  json = {{"node", ticket.node},
          {"time", ticket.time},
          {"server", ticket.server},
          {"fault", incident_or_null(ticket.fault)},
          {"reproduce", ticket.commands},
          {"devices", devices},
          {"incidents", incidents_json(ticket.incidents)},
          {"kernel_log", kernel_log},
          {"notes", ticket.notes}};
}
// NOLINTEND(misc-use-internal-linkage)

std::string to_json_text(const FleetReport& report) {
  return dump_report({{"node_count", report.node_count},
                      {"drained", report.drained},
                      {"suspects", report.suspects},
                      {"inconclusive", report.inconclusive},
                      {"slowest", report.slowest},
                      {"returned", incidents_json(report.returned)},
                      {"notes", report.notes}});
}

std::string to_json_text(const std::vector<NodeReport>& reports) {
  return dump_of_nodes(reports);
}

std::string to_json_text(const std::vector<VendorTicket>& tickets) {
  return dump_of_nodes(tickets);
}

}  // namespace sanity::report
