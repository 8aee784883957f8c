// docs/reference/json.md describes these as JSON.
#pragma once

#include "tools/certify/evidence.hpp"

namespace sanity::certify {

// Ordered, so that the grade of a whole is the maximum of its parts.
enum class Grade : std::uint8_t { unmeasured, a, b, c, f };
SANITY_NAMES(Grade, "not measured", "A", "B", "C", "F")

enum class Ruling : std::uint8_t { pass, warn, incomplete, fail };
SANITY_NAMES(Ruling, "pass", "warn", "incomplete", "fail")

enum class Scope : std::uint8_t { device, node, cluster };
SANITY_NAMES(Scope, "device", "node", "cluster")

// Where B, C and F begin. NaN where a metric never gives that grade.
using GradeLimits = std::array<double, 3>;

struct Metric {
  std::string_view key;
  Dimension dimension;
  Scope scope;
  std::string_view label;
  std::string_view unit;
  std::string_view needs;  // what it takes to measure it
  GradeLimits limits = {NAN, NAN, NAN};
  std::string_view advice;
  bool less_is_worse = false;
};

using MetricValues = std::map<std::string, double>;  // what was not measured has no entry

// A device, a node or the cluster.
struct Graded {
  MetricValues values;
  std::array<Grade, names(Dimension{}).size()> grades{};

  Grade& grade(Dimension dimension) { return grades.at(static_cast<std::size_t>(dimension)); }
  Grade grade(Dimension dimension) const { return grades.at(static_cast<std::size_t>(dimension)); }
  std::optional<double> value(const std::string& key) const {
    const auto found = values.find(key);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }
};

struct GradedDevice : Graded {
  Device device;
  std::string likeness;  // devices with the same one should be equally fast
};

struct GradedNode : Graded {
  std::string name;
  Place place;
  std::string lost;
  std::vector<GradedDevice> devices;
};

// The worst that is wrong with one device, node or the cluster, in one dimension.
struct Defect {
  Dimension dimension = Dimension::compute;
  Grade grade = Grade::unmeasured;
  std::string node;
  std::string device;
  std::string metric;  // empty if it rests on a check's finding
  std::string summary;
  std::string advice;
  double weight = 0;  // orders defects of one grade
};

struct Gap {
  Dimension dimension = Dimension::compute;
  std::string metric;  // empty if it is the whole dimension, or a check
  std::string reason;
  Names nodes;  // empty for all
};

struct NodePair {
  std::string first;
  std::string second;
  MetricValues values;
};

struct ScalingStep {
  int nodes = 0;
  double gb_per_s = 0;
};

// One channel on the certificate's grid of times. NaN where nothing was measured.
using Trace = std::vector<double>;

struct Band {
  Trace least;
  Trace median;
  Trace greatest;
};

struct DeviceTraces {
  std::string node;
  std::string device;
  std::map<probes::Channel, Trace> channels;
};

struct Chart {
  std::vector<double> seconds;
  std::map<probes::Channel, Band> bands;  // over all devices
  std::vector<DeviceTraces> devices;      // all of them, or the worst
};

struct Certificate {
  Ruling verdict = Ruling::incomplete;
  std::string job;
  std::time_t started = 0;
  double seconds = 0;
  double burn_seconds = 0;
  std::string unfinished;
  std::vector<std::string> drills;
  std::vector<Metric> metrics;  // with the limits that were applied
  Graded cluster;
  std::vector<GradedNode> nodes;
  std::vector<Defect> fix_first;
  std::vector<Gap> not_measured;
  Findings convictions;  // what may drain a node
  Names drained;
  Chart curves;
  std::map<std::string, MetricValues> cooling;  // the median final temperature: by slot, rack and position
  std::vector<NodePair> pairs;
  std::vector<ScalingStep> storage_scaling;
};

Certificate grade_evidence(const Evidence& evidence, const Thresholds& thresholds);

std::string certificate_json(const Certificate& certificate);
std::string certificate_summary(const Certificate& certificate);

}  // namespace sanity::certify
