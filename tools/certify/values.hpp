// The first half of grading: each of these works out its metrics, in a certificate that has its nodes in order of name.
#pragma once

#include <algorithm>

#include "base/statistics.hpp"
#include "tools/certify/certificate.hpp"

namespace sanity::certify {

// One measurement for each device, with what its second burn showed, and one for each node whose worker failed.
Measurements burns_to_judge(const Evidence& evidence);

// What the combined load showed, besides its metrics.
struct CombinedFindings {
  Findings devices;
  Findings allreduces;
  Findings checkpoints;
};

CombinedFindings judge_combined_load(const Evidence& evidence, const Thresholds& thresholds);

void add_burn_values(const Evidence& evidence, Certificate& certificate);
void add_cooling_values(Certificate& certificate);
void add_network_values(const Evidence& evidence, Certificate& certificate);
void add_storage_values(const Evidence& evidence, Certificate& certificate);
void add_combined_values(const Evidence& evidence, Certificate& certificate);  // after the burn's

// For a certificate that is graded, since the worst devices are the ones that are drawn.
Chart chart_burn(const Evidence& evidence, const Certificate& certificate);

// Shorter first, so that n9 comes before n10.
inline bool comes_before(const std::string& one, const std::string& other) {
  return one.size() != other.size() ? one.size() < other.size() : one < other;
}

inline GradedNode& node_named(Certificate& certificate, const std::string& name) {
  const auto found = std::ranges::lower_bound(certificate.nodes, name, comes_before, &GradedNode::name);
  if (found == certificate.nodes.end() || found->name != name) throw std::out_of_range("no node is named " + name);
  return *found;
}

inline double percent_behind(double value, double reference) {
  const double behind = 100 * (1 - value / reference);
  return behind < 0 ? 0 : behind;
}

inline double excess(double own, double median) {
  return std::max(0.0, own - median);
}

inline void put(MetricValues& values, const std::string& key, double value) {
  if (std::isfinite(value)) values[key] = value;
}

// Gives each of a group of likes the value `key`, from its own `of` and the group's median. Two have no majority.
inline void compare_likes(const std::vector<Graded*>& group, const std::string& of, const std::string& key,
                          double (*compare)(double own, double median) = percent_behind) {
  std::vector<double> all;
  for (const Graded* member : group) {
    if (const auto own = member->value(of)) all.push_back(*own);
  }
  if (all.size() < 3) return;
  const double median = base::median(all);
  for (Graded* member : group) {
    if (const auto own = member->value(of)) put(member->values, key, compare(*own, median));
  }
}

// Nodes with the same devices.
inline std::map<std::string, std::vector<Graded*>> like_nodes(Certificate& certificate) {
  std::map<std::string, std::vector<Graded*>> groups;
  for (GradedNode& node : certificate.nodes) {
    const std::string model = node.devices.empty() ? "" : node.devices.front().device.model;
    groups[std::to_string(node.devices.size()) + model].push_back(&node);
  }
  return groups;
}

}  // namespace sanity::certify
