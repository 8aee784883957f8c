// The ranking of GPUs by their figures in `gemm`.
#include <algorithm>
#include <tuple>

#include "base/statistics.hpp"
#include "report/fleet.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t most_slow_gpus = 10;
constexpr const char* ranked_check = "gemm";

// The latest failure that the node has not been cleared of, nor returned to service after.
const store::NodeIncident* open_gemm_failure(const Fleet& fleet, const std::string& node, std::int64_t from) {
  using enum store::IncidentKind;
  const store::NodeIncidents& incidents = fleet.files_of(node).incidents;
  const bool in_service = fleet.states && fleet.states->contains(node) && !fleet.states->at(node).out_of_service;
  const store::NodeIncident* drain = in_service ? nullptr : store::open_drain(incidents);
  for (std::size_t index = incidents.size(); index-- > 0;) {
    const store::NodeIncident& incident = incidents[index];
    if (std::ranges::count(incident.checks, ranked_check) == 0) continue;
    if (incident.kind == drained) return &incident == drain ? drain : nullptr;
    if (incident.kind == observed || incident.kind == spared)
      return store::open_checks(incidents, incident.kind, from).contains(ranked_check) ? &incident : nullptr;
  }
  return nullptr;
}

// A profile would hide these. It has a day's mean, and neither a drill's figure nor a confirmation's.
std::vector<SlowGpu> failed_gpus(const store::NodeIncident& incident) {
  std::vector<SlowGpu> gpus;
  for (const Measurement& measurement : incident.measurements) {
    if (measurement.check != ranked_check) continue;
    const bool failed = std::ranges::any_of(incident.findings, [&](const Finding& finding) {
      return finding.check == ranked_check && finding.device == measurement.device.label &&
             finding.node == incident.node && finding.verdict == Verdict::slow;
    });
    const auto figure = figure_of(measurement);
    if (!failed || !figure) continue;
    const auto baseline = measurement.figures.find(baseline_figure);
    const store::Speed speed{store::series_of(measurement, ""), incident.time, *figure,
                             baseline == measurement.figures.end() ? 0 : baseline->second};
    gpus.push_back({.node = incident.node,
                    .label = measurement.device.label,
                    .model = measurement.device.model,
                    .speed = speed,
                    .failed = true,
                    .drill = !measurement.drill.empty()});
  }
  return gpus;
}

std::vector<SlowGpu> gpus_of_node(const Fleet& fleet, const std::string& node, std::int64_t from) {
  const store::NodeIncident* failure = open_gemm_failure(fleet, node, from);
  std::vector<SlowGpu> gpus = failure != nullptr ? failed_gpus(*failure) : std::vector<SlowGpu>();
  for (const store::DeviceProfile& device : fleet.files_of(node).profile.devices) {
    const auto failed = std::ranges::find(gpus, device.id, [](const SlowGpu& gpu) { return gpu.speed.series.device; });
    if (failed != gpus.end()) {
      failed->speed.series.driver = device.fact("driver");
      continue;
    }
    for (const store::Speed& speed : device.speeds) {
      if (!device.replaced && speed.time >= from && speed.value > 0)
        gpus.push_back({node, device.label, device.fact("model"), speed});
    }
  }
  return gpus;
}

// Of those that have not failed, or a fleet of which half is slow would make the slow ones look ordinary.
double median_of_sound(const std::vector<SlowGpu>& gpus) {
  const bool all_failed = std::ranges::all_of(gpus, &SlowGpu::failed);
  std::vector<double> values;
  for (const SlowGpu& gpu : gpus) {
    if (all_failed || !gpu.failed) values.push_back(gpu.speed.value);
  }
  return base::median(values);
}

// Half of any healthy fleet is below its median. From half the tolerance on, a GPU warns against its own past.
bool stands_out(const SlowGpu& gpu, const Thresholds& thresholds) {
  const double tolerance = gpu.label == "cpu" ? thresholds.cpu_tolerance_percent : thresholds.gpu_tolerance_percent;
  return 100 * (1 - gpu.speed.value / gpu.fleet_median) > (gpu.failed ? 0 : tolerance / 2);
}

}  // namespace

std::vector<SlowGpu> slowest_gpus(const Fleet& fleet, const std::set<std::string>& nodes, const Thresholds& thresholds,
                                  std::int64_t from) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<SlowGpu>> alike;
  for (const auto& [node, files] : fleet.files) {
    for (SlowGpu& gpu : gpus_of_node(fleet, node, from))
      alike[{gpu.model, gpu.speed.series.workload, gpu.speed.series.limits}].push_back(std::move(gpu));
  }
  std::vector<SlowGpu> slowest;
  for (auto& [likeness, gpus] : alike) {
    const double median = median_of_sound(gpus);
    for (SlowGpu& gpu : gpus) {
      gpu.fleet_median = median;
      if ((nodes.empty() || nodes.contains(gpu.node)) && stands_out(gpu, thresholds.of(gpu.node)))
        slowest.push_back(std::move(gpu));
    }
  }
  std::ranges::stable_sort(slowest, {}, [](const SlowGpu& gpu) { return gpu.speed.value / gpu.fleet_median; });
  slowest.resize(std::min(slowest.size(), most_slow_gpus));
  return slowest;
}

}  // namespace sanity::report
