// The metrics that one source collects in one look.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <prometheus/metric_family.h>

namespace sanity::monitor {

// A name that ends in _total is a counter's.
struct Metric {
  std::string_view name;
  std::string_view help;
  // It carries the time of its look. By the time of a scrape, a steady rate would swing as the two intervals beat.
  bool timed = false;
};

using Labels = std::vector<prometheus::ClientMetric::Label>;

// The values of one look. Prometheus-cpp's registry would keep those of a GPU or a job that is gone.
class Metrics {
 public:
  explicit Metrics(std::string node) : node_(std::move(node)) {}

  // The label `node` is this node's, unless it is given. Empty labels are left out.
  void add(const Metric& metric, double value, Labels labels = {});

  std::vector<prometheus::MetricFamily> families;

 private:
  std::string node_;
};

}  // namespace sanity::monitor
