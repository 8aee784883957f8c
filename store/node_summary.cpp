#include "store/node_summary.hpp"

#include <ctime>

#include "base/file_lock.hpp"
#include "base/log.hpp"
#include "core/judge/network.hpp"
#include "store/baselines.hpp"
#include "store/fleet_digests.hpp"
#include "store/folders.hpp"
#include "store/incidents.hpp"

namespace sanity::store {

void attach_baselines(const Config& config, Measurements& measurements) {
  Baselines baselines;
  try {
    baselines = read_baselines(config.state_dir);
  } catch (const std::exception&) {
    return;
  }
  const DigestCounts fleet = read_fleet_digests(config);
  const std::string driver = gpu_driver(measurements, config.sysroot);
  for (Measurement& measurement : measurements) {
    if (const auto series = digest_series_of(measurement, driver)) {
      measurement.known_digests = {.own = established_digest(baselines, *series)};
      const auto agreed =
          std::ranges::find(fleet, DigestKey{measurement.device.model, series->workload, driver}, &DigestCount::key);
      if (agreed != fleet.end()) {
        measurement.known_digests.fleet = agreed->digest;
        measurement.known_digests.fleet_votes = agreed->gpus;
      }
    }
    if (const auto baseline = baseline_of(baselines, series_of(measurement, driver)))
      measurement.figures[baseline_figure] = *baseline;
    for (const NetworkFigure& figure : network_figures(measurement, driver, config.environment)) {
      if (const auto baseline = baseline_of(baselines, figure.series))
        measurement.figures[baseline_figure_on(figure.rail)] = *baseline;
    }
  }
}

void remember_network(const Config& config, const Measurements& views) {
  or_log([&] {
    const std::string driver = gpu_driver(views, config.sysroot);
    const auto with_views = [&](Baselines baselines) {
      return learn_network(std::move(baselines), views, driver, config.environment, std::time(nullptr));
    };
    if (with_views({}).empty()) return;
    require_guarded(config.state_dir);
    const FileLock lock(config.state_dir / "history.lock", std::chrono::seconds(1));
    if (!lock.held()) return;
    const Baselines before = read_baselines(config.state_dir);
    if (const Baselines after = with_views(before); after != before) write_baselines(config.state_dir, after);
  });
}

NodeSummary read_node_summary(const Config& config, const std::string& node) {
  if (config.shared_dir.empty()) return {};
  std::vector<std::string> unreadable;
  const std::int64_t now = std::time(nullptr);
  const std::int64_t from = now - config.history.offender_window.count();
  return make_node_summary(read_current_incidents(node_folder(config.shared_dir, node), from, unreadable),
                           config.history, now);
}

}  // namespace sanity::store
