#include "core/protocol/json.hpp"

#include <cmath>

#include "core/model/wording.hpp"

namespace sanity::inline core {
namespace {

// JSON has no infinity and no NaN. One of them must not make a fault, or the worker's other checks, unreadable.
Measurement with_finite_numbers(Measurement measurement) {
  const auto lost =
      std::erase_if(measurement.figures, [](const auto& figure) { return !std::isfinite(figure.second); }) +
      std::erase_if(measurement.links,
                    [](const Link& link) { return !std::isfinite(link.gb_per_s + link.ring_gb_per_s); });
  if (lost > 0 && measurement.outcome == Outcome::verified) {
    measurement.outcome = Outcome::checker_error;
    measurement.detail = "a figure is not a finite number";
  }
  return measurement;
}

// Release 0.1.0, in its records and in the replies of its agents, said so only in the workload.
void fill_in_transport(Measurement& measurement) {
  if (measurement.workload == "through NVSwitch") measurement.transport = Transport::nvswitch;
}

}  // namespace

SANITY_JSON_FIELDS(Device, kind, label, model, uuid, bus_id)
SANITY_JSON_FIELDS(Reading, subject, numbers, facts)
SANITY_JSON_FIELDS(Symptom, device, verdict, summary, cause, settles, reason, remedy)
SANITY_JSON_FIELDS(Link, peer, rail, gb_per_s, line_gb_per_s, ring_gb_per_s)
SANITY_JSON_FIELDS(Wiring, gpus, nvlinks, nvswitch, clique, leaf, rails, rails_gb_per_s, meshed, gpu_set, identity,
                   free_bytes)
SANITY_JSON_FIELDS(Detours, no_gpudirect, no_peer_access, one_nic)
SANITY_JSON_FIELDS(Coverage, types, shapes, algorithms, values, instructions, passed_over)
SANITY_JSON_FIELDS(KnownDigests, own, fleet, fleet_votes)
SANITY_JSON_FIELDS_THEN(Measurement, fill_in_transport(value), check, node, device, outcome, detail, figures, workload,
                        digest, limits, shared, drill, seconds, unconfirmed, readings, symptoms, links, own, transport,
                        wiring, detours, seed, seeded_digest, known_digests, covered, failed_test, follows)
SANITY_JSON_FIELDS(Reference, kind, value)
SANITY_JSON_FIELDS(ExposedJob, job, user, time)
SANITY_JSON_FIELDS(Exposure, node, label, device, on_gpu, check, test, last_passed, jobs, cut_short)
SANITY_JSON_FIELDS(Drill, kind, device, slowdown, seed)
SANITY_JSON_FIELDS(Stall, kind, nodes, evidence)
SANITY_JSON_FIELDS(JobVerdict, cause, nodes, device, evidence, advice)
SANITY_JSON_FIELDS(Selection, kind, numbering, ids, mapping, why_inexact)
SANITY_JSON_FIELDS(Rendezvous, endpoints, token)
SANITY_JSON_FIELDS(Team, size, rank, mpi, rendezvous, members)
SANITY_JSON_FIELDS(Expect, gpus, nvlinks, pcie_generation, pcie_width, ports, port_rate_gbps, mounts)
SANITY_JSON_FIELDS(SiteScript, name, command, timeout_seconds, drains)
SANITY_JSON_FIELDS(Site, expect, scripts, event_overrides)
SANITY_JSON_FIELDS(WorkOrder, checks, selection, settings, drills, hang_seconds, team, rails, nodes_per_device,
                   gpus_per_device, sysroot, site, epilog, remembered, at_prolog, seed, types_tested)
SANITY_JSON_FIELDS(Progress, device, check, phase, on_device, drill, shared, lengthy)

#define SANITY_FINDING_FIELDS                                                                                     \
  check, node, device, verdict, reason, detail, value, references, missed, transport, measured_by, excuse, blame, \
      place, suspects, drill, cause, on_gpu, by_user, seed, follows, remedy

void to_json(Json& json, const Finding& value) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SANITY_JSON_WRITE_FIELD, SANITY_FINDING_FIELDS))
  json["summary"] = value.summary();
  json["reproduce"] = command_to_reproduce(value);
}

void from_json(const Json& json, Finding& value) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SANITY_JSON_READ_FIELD, SANITY_FINDING_FIELDS))
  // Release 0.1.0 kept only the words.
  if (!json.contains("reason")) parse_summary(json.value("summary", ""), value);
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
