#include "store/node_summary.hpp"

#include <ctime>

#include "store/baselines.hpp"
#include "store/incidents.hpp"

namespace sanity::store {

void attach_baselines(const Config& config, Measurements& measurements) {
  Baselines baselines;
  try {
    baselines = read_baselines(config.state_dir);
  } catch (const std::exception&) {
    return;
  }
  if (baselines.empty()) return;
  const std::string driver = gpu_driver(measurements, config.sysroot);
  for (Measurement& measurement : measurements) {
    if (const auto baseline = baseline_of(baselines, series_of(measurement, driver)))
      measurement.figures[baseline_figure] = *baseline;
  }
}

NodeSummary read_node_summary(const Config& config, const std::string& node) {
  if (config.shared_dir.empty()) return {};
  std::vector<std::string> unreadable;
  return make_node_summary(read_incidents(node_folder(config.shared_dir, node), unreadable), config.history,
                           std::time(nullptr));
}

}  // namespace sanity::store
