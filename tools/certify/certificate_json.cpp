#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "tools/certify/certificate.hpp"

namespace sanity::certify {
namespace {

// Five digits are more than any sensor has, and a third of what a double prints.
Json rounded(double value) {
  if (!std::isfinite(value)) return nullptr;
  return std::strtod(fmt::format("{:.5g}", value).c_str(), nullptr);
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(Grade grade) {
  return grade == Grade::unmeasured ? Json() : Json(grade);
}

Json json_of(const MetricValues& values) {
  Json json = Json::object();
  for (const auto& [key, value] : values) json[key] = rounded(value);
  return json;
}

Json json_of(std::span<const double> trace) {
  Json json = Json::array();
  for (const double value : trace) json.push_back(rounded(value));
  return json;
}

Json graded_json(const Graded& graded, std::size_t dimensions = names(Dimension{}).size()) {
  Json json = {{"values", json_of(graded.values)}};
  for (std::size_t index = 0; index < dimensions; ++index) {
    json["grades"][std::string(names(Dimension{}).at(index))] = json_of(graded.grades.at(index));
  }
  return json;
}

Json json_of(const GradedNode& node) {
  Json json = graded_json(node);
  json.update({{"name", node.name},
               {"lost", or_null(node.lost)},
               {"rack", or_null(node.place.rack)},
               {"position", node.place.position ? Json(*node.place.position) : Json()},
               {"switch", or_null(node.place.leaf)},
               {"devices", Json::array()}});
  for (const GradedDevice& graded : node.devices) {
    const Device& device = graded.device;
    json["devices"]
        .emplace_back(graded_json(graded, 2))
        .update({{"label", device.label},
                 {"kind", device.kind},
                 {"model", or_null(device.model)},
                 {"uuid", or_null(device.uuid)},
                 {"bus_id", or_null(device.bus_id)}});
  }
  return json;
}

Json json_of(const Metric& metric) {
  return {{"key", metric.key},
          {"dimension", metric.dimension},
          {"scope", metric.scope},
          {"label", metric.label},
          {"unit", metric.unit},
          {"limits",
           {{"B", rounded(metric.limits[0])}, {"C", rounded(metric.limits[1])}, {"F", rounded(metric.limits[2])}}},
          {"less_is_worse", metric.less_is_worse}};
}

Json json_of(const Defect& defect) {
  return {{"dimension", defect.grade == Grade::unmeasured ? Json() : Json(defect.dimension)},
          {"grade", json_of(defect.grade)},
          {"node", or_null(defect.node)},
          {"device", or_null(defect.device)},
          {"metric", or_null(defect.metric)},
          {"summary", defect.summary},
          {"advice", defect.advice}};
}

Json json_of(const Gap& gap) {
  return {{"dimension", gap.dimension}, {"metric", or_null(gap.metric)}, {"reason", gap.reason}, {"nodes", gap.nodes}};
}

Json json_of(const NodePair& pair) {
  Json json = json_of(pair.values);
  json["nodes"] = Json::array({pair.first, pair.second});
  return json;
}

Json json_of(const ScalingStep& step) {
  return {{"nodes", step.nodes}, {"gb_per_s", rounded(step.gb_per_s)}};
}

Json json_of(const DeviceTraces& traces) {
  Json json = {{"node", traces.node}, {"device", traces.device}, {"channels", Json::object()}};
  for (const auto& [channel, trace] : traces.channels) json["channels"][std::string(name_of(channel))] = json_of(trace);
  return json;
}

template <typename Entry>
Json list_of(const std::vector<Entry>& entries) {
  Json json = Json::array();
  for (const Entry& entry : entries) json.push_back(json_of(entry));
  return json;
}

Json json_of(const Chart& chart) {
  Json json = {{"seconds", json_of(chart.seconds)}, {"bands", Json::object()}, {"devices", list_of(chart.devices)}};
  for (const auto& [channel, band] : chart.bands) {
    json["bands"][std::string(name_of(channel))] = {
        {"min", json_of(band.least)}, {"median", json_of(band.median)}, {"max", json_of(band.greatest)}};
  }
  return json;
}

}  // namespace

std::string certificate_json(const Certificate& certificate) {
  Json json = {{"schema", 1},
               {"kind", "certificate"},
               {"version", SANITY_VERSION},
               {"verdict", certificate.verdict},
               {"job", or_null(certificate.job)},
               {"started", certificate.started},
               {"seconds", rounded(certificate.seconds)},
               {"burn_seconds", certificate.burn_seconds},
               {"unfinished", or_null(certificate.unfinished)},
               {"drills", certificate.drills},
               {"drained", certificate.drained}};
  json["metrics"] = list_of(certificate.metrics);
  json["cluster"] = graded_json(certificate.cluster);
  json["nodes"] = list_of(certificate.nodes);
  json["fix_first"] = list_of(certificate.fix_first);
  json["not_measured"] = list_of(certificate.not_measured);
  json["curves"] = json_of(certificate.curves);
  json["pairs"] = list_of(certificate.pairs);
  json["storage_scaling"] = list_of(certificate.storage_scaling);
  for (const auto& [grouping, medians] : certificate.cooling) json["cooling"][grouping] = json_of(medians);
  return dump(json);
}

}  // namespace sanity::certify
