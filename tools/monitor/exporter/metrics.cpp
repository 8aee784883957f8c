#include "tools/monitor/exporter/metrics.hpp"

#include <algorithm>
#include <chrono>

#include "base/text.hpp"

namespace sanity::monitor {

void Metrics::add(const Metric& metric, double value, Labels labels) {
  using prometheus::MetricType;
  auto family = std::ranges::find(families, metric.name, &prometheus::MetricFamily::name);
  if (family == families.end()) {
    family = families.insert(family, {std::string(metric.name), std::string(metric.help),
                                      metric.name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
  }
  if (labels.empty() || labels.front().name != "node") labels.insert(labels.begin(), {"node", node_});
  std::erase_if(labels, [](const auto& label) { return label.value.empty(); });
  // One byte that is not UTF-8 would make Prometheus drop the whole scrape.
  for (auto& label : labels) label.value = printable(label.value, 240);
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  family->metric.push_back({.label = std::move(labels),
                            .counter = {value},
                            .gauge = {value},
                            .timestamp_ms = metric.timed ? now.count() : 0});
}

}  // namespace sanity::monitor
