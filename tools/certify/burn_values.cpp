#include <set>

#include "probes/checks/endurance/curve_figures.hpp"
#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

GradedDevice& device_labelled(GradedNode& node, const std::string& label) {
  const auto label_of = [](const GradedDevice& graded) { return graded.device.label; };
  const auto place = std::ranges::lower_bound(node.devices, label, comes_before, label_of);
  if (place != node.devices.end() && place->device.label == label) return *place;
  return *node.devices.insert(
      place, {.device = {.kind = label == "cpu" ? DeviceKind::cpu : DeviceKind::cuda, .label = label}});
}

// What each device reported, at the end of its node's burn or else when it dropped out.
Measurements first_burns(const Evidence& evidence) {
  Measurements burns;
  std::set<std::pair<std::string, std::string>> seen;
  for (const Measurements* reports : {&evidence.burn, &evidence.dropouts}) {
    std::ranges::copy_if(*reports, std::back_inserter(burns), [&](const Measurement& burn) {
      return burn.own && seen.emplace(burn.node, burn.device.label).second;
    });
  }
  return burns;
}

// Notes the median of each group, and returns the distance between the warmest and the coolest.
double note_groups(const std::map<std::string, std::vector<double>>& groups, MetricValues& medians) {
  for (const auto& [name, temperatures] : groups) medians[name] = median(temperatures);
  if (medians.size() < 2) return NAN;
  const auto [coolest, warmest] = std::ranges::minmax_element(medians, {}, &MetricValues::value_type::second);
  return warmest->second - coolest->second;
}

}  // namespace

Measurements burns_to_judge(const Evidence& evidence) {
  Measurements burns = first_burns(evidence);
  std::set<std::string> with_devices;
  std::set<std::pair<std::string, std::string>> finished;
  for (Measurement& burn : burns) {
    with_devices.insert(burn.node);
    if (burn.outcome == Outcome::verified) finished.emplace(burn.node, burn.device.label);
    // Only a second burn that finishes can make it slow.
    burn.unconfirmed = true;
  }
  Measurements again = evidence.second_burn;
  // A good minute does not make up for hours that broke off.
  std::erase_if(again, [&](const Measurement& burn) {
    return !burn.own || (burn.outcome == Outcome::verified && !finished.contains({burn.node, burn.device.label}));
  });
  burns = merge_retest(std::move(burns), again);

  // A node's view adds something only where the worker found no device, or did not last.
  for (const Measurement& view : evidence.burn) {
    if (view.own || (with_devices.contains(view.node) && view.outcome != Outcome::checker_error)) continue;
    burns.emplace_back(view).own = true;
  }
  return burns;
}

void add_burn_values(const Evidence& evidence, Certificate& certificate) {
  for (const auto& [name, node] : evidence.nodes) {
    for (const auto& [label, curve] : node.curves) {
      device_labelled(node_named(certificate, name), label).values = probes::figures_of_burn(curve);
    }
  }
  for (const Measurement& measurement : first_burns(evidence)) {
    GradedDevice& graded = device_labelled(node_named(certificate, measurement.node), measurement.device.label);
    graded.device = measurement.device;
    // Another process comes and goes as it likes, which is neither heat nor unsteadiness.
    if (measurement.shared) {
      for (const char* key : {"rate_variation_percent", "memory_variation_percent", "lost_to_heat_percent"}) {
        graded.values.erase(key);
      }
    }
    // A burn that broke off or shared its GPU is no yardstick, and is measured by none.
    if (measurement.outcome == Outcome::verified && !measurement.shared) {
      graded.likeness = join(std::array{measurement.device.model, measurement.workload, measurement.limits});
    }
  }

  std::map<std::string, std::vector<Graded*>> groups;
  for (GradedNode& node : certificate.nodes) {
    for (GradedDevice& device : node.devices) {
      if (!device.likeness.empty()) groups[device.likeness].push_back(&device);
    }
  }
  for (const auto& [likeness, group] : groups) {
    compare_likes(group, "tflops", "rate_behind_percent");
    compare_likes(group, "memory_gb_per_s", "memory_behind_percent");
    compare_likes(group, "lost_to_heat_percent", "slow_when_hot_percent", excess);
  }
}

void add_cooling_values(Certificate& certificate) {
  std::map<std::string, std::vector<Graded*>> slots;
  std::map<std::string, std::vector<double>> by_slot;
  std::map<std::string, std::vector<double>> by_rack;
  std::map<std::string, std::vector<double>> by_position;
  for (GradedNode& node : certificate.nodes) {
    std::vector<Graded*> own;
    std::vector<double> temperatures;
    for (GradedDevice& device : node.devices) {
      const auto celsius = device.value("final_celsius");
      if (!celsius || device.likeness.empty()) continue;
      own.push_back(&device);
      temperatures.push_back(*celsius);
      slots[device.device.label + device.likeness].push_back(&device);
      by_slot[device.device.label].push_back(*celsius);
    }
    if (own.empty()) continue;
    compare_likes(own, "final_celsius", "above_node_celsius", excess);
    const double celsius = node.values["node_celsius"] = median(temperatures);
    if (!node.place.rack.empty()) by_rack[node.place.rack].push_back(celsius);
    if (node.place.position) by_position[std::to_string(*node.place.position)].push_back(celsius);
  }
  for (const auto& [slot, group] : slots) compare_likes(group, "final_celsius", "above_slot_celsius", excess);
  for (const auto& [devices, group] : like_nodes(certificate)) {
    compare_likes(group, "node_celsius", "above_nodes_celsius", excess);
  }
  MetricValues& values = certificate.cluster.values;
  put(values, "slot_spread_celsius", note_groups(by_slot, certificate.cooling["slots"]));
  put(values, "rack_spread_celsius", note_groups(by_rack, certificate.cooling["racks"]));
  put(values, "position_spread_celsius", note_groups(by_position, certificate.cooling["positions"]));
}

}  // namespace sanity::certify
