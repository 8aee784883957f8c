#include "core/protocol/json.hpp"

#include <cmath>

namespace sanity::inline core {
namespace {

// JSON has no infinity and no NaN. One of them must not make a fault, or the worker's other checks, unreadable.
Measurement with_finite_numbers(Measurement measurement) {
  const auto lost =
      std::erase_if(measurement.figures, [](const auto& figure) { return !std::isfinite(figure.second); }) +
      std::erase_if(measurement.links, [](const Link& link) { return !std::isfinite(link.gb_per_s); });
  if (lost > 0 && measurement.outcome == Outcome::verified) {
    measurement.outcome = Outcome::checker_error;
    measurement.detail = "a figure is not a finite number";
  }
  return measurement;
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup
SANITY_JSON_FIELDS(Device, kind, label, model, uuid, bus_id)
SANITY_JSON_FIELDS(Reading, subject, numbers, facts)
SANITY_JSON_FIELDS(Symptom, device, verdict, summary, cause, settles)
SANITY_JSON_FIELDS(Link, peer, rail, gb_per_s, line_gb_per_s)
SANITY_JSON_FIELDS(Measurement, check, node, device, outcome, detail, figures, workload, digest, limits, shared, drill,
                   seconds, unconfirmed, readings, symptoms, links, own)
SANITY_JSON_FIELDS(Reference, kind, value)
SANITY_JSON_FIELDS(Drill, kind, device, slowdown, seed)
SANITY_JSON_FIELDS(Selection, kind, numbering, ids, mapping, why_inexact)
SANITY_JSON_FIELDS(Rendezvous, endpoints, token)
SANITY_JSON_FIELDS(Team, size, rank, mpi, rendezvous, members)
SANITY_JSON_FIELDS(Expect, gpus, nvlinks, pcie_generation, pcie_width, ports, port_rate_gbps, mounts)
SANITY_JSON_FIELDS(SiteScript, name, command, timeout_seconds, drains)
SANITY_JSON_FIELDS(Site, expect, scripts, event_overrides)
SANITY_JSON_FIELDS(WorkOrder, checks, selection, settings, drills, hang_seconds, team, rails, take_turns, sysroot, site,
                   epilog, remembered, at_prolog)
SANITY_JSON_FIELDS(Progress, device, check, phase, on_device, drill, shared, lengthy)
// NOLINTEND(misc-use-internal-linkage)

void to_json(Json& json, const Finding& finding) {
  json = {{"check", finding.check},           {"node", finding.node},
          {"device", finding.device},         {"verdict", finding.verdict},
          {"summary", finding.summary},       {"value", finding.value ? Json(*finding.value) : Json()},
          {"references", finding.references}, {"drill", finding.drill},
          {"cause", finding.cause},           {"suspects", finding.suspects},
          {"outcome", finding.outcome},       {"by_user", finding.by_user}};
}

void from_json(const Json& json, Finding& finding) {
  finding = {.check = json.value("check", ""),
             .node = json.value("node", ""),
             .device = json.value("device", ""),
             .verdict = json.value("verdict", Verdict::inconclusive),
             .summary = json.value("summary", ""),
             .references = json.value("references", std::vector<Reference>()),
             .drill = json.value("drill", ""),
             .cause = json.value("cause", Cause::none),
             .suspects = json.value("suspects", std::vector<std::string>()),
             .outcome = json.value("outcome", Outcome::verified),
             .by_user = json.value("by_user", false)};
  if (const Json value = json.value("value", Json()); !value.is_null()) finding.value = value.get<double>();
}

std::string encode(const WorkOrder& order) {
  return dump(order);
}

WorkOrder decode_work_order(std::string_view line) {
  return Json::parse(line).get<WorkOrder>();
}

std::string encode(const WorkerEvent& event) {
  if (const auto* found = std::get_if<DevicesFound>(&event)) return dump({{"devices", found->devices}});
  if (const auto* progress = std::get_if<Progress>(&event)) return dump({{"progress", *progress}});
  return dump({{"measurement", with_finite_numbers(std::get<Measurement>(event))}});
}

WorkerEvent decode_worker_event(std::string_view line) {
  const Json json = Json::parse(line);
  if (json.contains("devices")) return DevicesFound{json.at("devices").get<std::vector<Device>>()};
  if (json.contains("progress")) return json.at("progress").get<Progress>();
  return json.at("measurement").get<Measurement>();
}

}  // namespace sanity::inline core
