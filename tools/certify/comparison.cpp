#include "tools/certify/comparison.hpp"

#include <fmt/format.h>

#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

// A sensor's step and a burn's own scatter would swamp less.
constexpr double least_inlet_change = 2;

std::map<std::string, const Json*> by_key(const Json& list, const char* key) {
  std::map<std::string, const Json*> entries;
  for (const Json& entry : list) entries[entry.at(key)] = &entry;
  return entries;
}

double value_in(const Json& graded, const std::string& key) {
  const Json& values = graded.at("values");
  return values.contains(key) && values.at(key).is_number() ? values.at(key).get<double>() : NAN;
}

std::string grade_text(const Json& grade) {
  return grade.is_null() ? "not measured" : printable(grade.get<std::string>(), 1);
}

// Only what is in both certificates is compared, so that a node more or less moves no median.
class Comparer {
 public:
  Comparer(const Json& earlier, const Json& later) {
    json_ = {
        {"schema", 1}, {"kind", "comparison"}, {"verdicts", Json::array({earlier.at("verdict"), later.at("verdict")})}};
    for (const char* list : {"grades", "metrics", "added", "removed", "replaced"}) json_[list] = Json::array();
    text_ =
        fmt::format("sanity-check certify: {}, and now {}\n", printable(earlier.at("verdict").get<std::string>(), 20),
                    printable(later.at("verdict").get<std::string>(), 20));
    if (earlier.at("burn_seconds") != later.at("burn_seconds")) text_ += "  The burns differ in length.\n";

    compare(earlier.at("cluster"), later.at("cluster"));
    compare_grades(earlier.at("cluster"), later.at("cluster"), "");
    auto nodes = by_key(earlier.at("nodes"), "name");
    for (const Json& node : later.at("nodes")) {
      const std::string name = node.at("name");
      if (const auto known = nodes.extract(name)) {
        compare_node(*known.mapped(), node, name);
      } else {
        json_["added"].push_back(name);
      }
    }
    for (const auto& [name, node] : nodes) json_["removed"].push_back(name);
    for (const char* list : {"added", "removed", "replaced"}) {
      if (!json_[list].empty())
        text_ += fmt::format("  {}: {}\n", list, printable(join(json_[list].get<Names>()), 400));
    }
    text_ += "Medians:\n";
    for (const Json& metric : later.at("metrics")) list_metric(metric);
    list_inlet();
  }

  Comparison result() const { return {worse_, dump(json_), text_}; }

 private:
  void compare(const Json& earlier, const Json& later) {
    for (const auto& [key, value] : later.at("values").items()) {
      if (std::isnan(value_in(earlier, key) + value_in(later, key))) continue;
      values_[key][0].push_back(value_in(earlier, key));
      values_[key][1].push_back(value_in(later, key));
    }
  }

  void compare_grades(const Json& earlier, const Json& later, const std::string& node) {
    for (const auto& [dimension, now] : later.at("grades").items()) {
      const Json& before = earlier.at("grades").at(dimension);
      if (before == now) continue;
      worse_ = worse_ || (!before.is_null() && !now.is_null() && now > before);
      json_["grades"].push_back({{"node", node.empty() ? Json() : Json(node)},
                                 {"dimension", dimension},
                                 {"earlier", before},
                                 {"later", now}});
      text_ += fmt::format("  {} {}: {}, and now {}\n", node.empty() ? "cluster" : printable(node, 64),
                           printable(dimension, 20), grade_text(before), grade_text(now));
    }
  }

  void compare_node(const Json& earlier, const Json& later, const std::string& name) {
    compare(earlier, later);
    compare_grades(earlier, later, name);
    const double inlet = value_in(later, "inlet_celsius") - value_in(earlier, "inlet_celsius");
    const auto devices = by_key(earlier.at("devices"), "label");
    for (const Json& device : later.at("devices")) {
      const auto known = devices.find(device.at("label"));
      if (known == devices.end()) continue;
      const Json& before = *known->second;
      if (before.at("uuid") != device.at("uuid") && !before.at("uuid").is_null() && !device.at("uuid").is_null()) {
        json_["replaced"].push_back(name + " " + known->first);
        continue;
      }
      compare(before, device);
      const double warming = (value_in(device, "final_celsius") - value_in(before, "final_celsius")) / inlet;
      const double slowing = 100 * (value_in(device, "tflops") / value_in(before, "tflops") - 1) / inlet;
      if (std::abs(inlet) < least_inlet_change || !std::isfinite(warming + slowing)) continue;
      warming_.push_back(warming);
      slowing_.push_back(slowing);
    }
  }

  void list_metric(const Json& metric) {
    const auto found = values_.find(metric.at("key"));
    if (found == values_.end()) return;
    const double earlier = median(found->second[0]);
    const double later = median(found->second[1]);
    json_["metrics"].push_back({{"key", found->first}, {"earlier", earlier}, {"later", later}});
    text_ += fmt::format("  {:<50}{:>10.4g}{:>10.4g} {}\n", printable(metric.at("label").get<std::string>(), 49),
                         earlier, later, printable(metric.at("unit").get<std::string>(), 20));
  }

  void list_inlet() {
    json_["inlet_sensitivity"] = nullptr;
    if (warming_.empty()) {
      text_ += "Sensitivity to the inlet is not measured: it needs GPUs, and inlet temperatures 2 C apart.\n";
      return;
    }
    json_["inlet_sensitivity"] = {{"devices", warming_.size()},
                                  {"celsius_per_celsius", median(warming_)},
                                  {"rate_percent_per_celsius", median(slowing_)}};
    text_ += fmt::format("Each degree at the inlet gives {:+.2f} C and {:+.2f}% of the rate, over {} GPUs.\n",
                         median(warming_), median(slowing_), warming_.size());
  }

  Json json_;
  std::string text_;
  bool worse_ = false;
  std::map<std::string, std::array<std::vector<double>, 2>> values_;
  std::vector<double> warming_;
  std::vector<double> slowing_;
};

}  // namespace

Json parse_certificate(const std::string& text, std::string_view which) {
  Json json = Json::parse(text, nullptr, false);
  if (!json.is_object() || json["kind"] != "certificate")
    throw InputError(fmt::format("the {} file is no certificate.", which));
  if (json["schema"] != 1) {
    throw InputError(
        fmt::format("the {} certificate has schema {}, and this version reads 1.", which, dump(json["schema"])));
  }
  return json;
}

Comparison compare_certificates(const std::string& earlier, const std::string& later) {
  const Json first = parse_certificate(earlier, "first");
  const Json second = parse_certificate(later, "second");
  try {
    return Comparer(first, second).result();
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("a certificate is damaged: {}", printable(error.what(), 200)));
  }
}

}  // namespace sanity::certify
