#include "report/rollout/fit.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "core/catalogue/catalogue.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t fewest_devices = 3;
constexpr std::size_t fewest_nodes_to_overrule = 3;
constexpr std::int64_t fewest_false_alarms = 3;
constexpr std::size_t fewest_alarmed_users = 2;
// `burn` is held to a share of gemm's floor, and a hot GPU at its power limit is far slower than a rested one.
constexpr double highest_floor = 0.8;
constexpr double room_below_slowest = 0.05;
// Beyond these the fleet needs looking at, and not a wider tolerance.
constexpr double widest_for_gpus = 20;
constexpr double widest_for_cpus = 80;
constexpr double widest_for_network = 50;

bool can_be_fitted(const FigureSpread& spread) {
  return spread.healthy.size() >= fewest_devices && spread.healthy.size() > spread.apart.size();
}

// A node's GPUs share their cooling and power, so one or two nodes cannot show that a floor is too high.
bool may_set_floor(const FigureSpread& spread) {
  if (!can_be_fitted(spread) || spread.series.own_floor) return false;
  std::set<std::string_view> nodes;
  for (const PlottedDevice& device : spread.healthy) nodes.insert(device.node);
  return nodes.size() >= fewest_nodes_to_overrule || spread.healthy.front().slowest >= spread.series.floor;
}

double in_percent(double fraction) {
  return std::ceil(100 * fraction - 1e-9);
}

// A month does not show the summer, so nothing is ever fitted tighter than the default.
double fit_tolerance(const std::vector<FigureSpread>& spreads, bool gpus, double site, double usual) {
  std::optional<double> needed;
  for (const FigureSpread& spread : spreads) {
    if (spread.series.check != "gemm" || is_gpu(spread.series.kind) != gpus || !can_be_fitted(spread)) continue;
    if (spread.series.own_tolerance) continue;
    const double between_devices = 4 * spread.deviation - spread.series.leeway;
    needed = std::max({needed.value_or(usual), in_percent(between_devices), in_percent(1.5 * spread.run_drop)});
  }
  return needed ? std::min(*needed, gpus ? widest_for_gpus : widest_for_cpus) : site;
}

// These figures are the users' own, so they count only where root has found nothing wrong, and tighten nothing.
double fit_network_tolerance(const std::vector<FigureSpread>& spreads, const Observations& seen, double site) {
  double needed = site;
  for (const FigureSpread& spread : spreads) {
    const auto runs = seen.checks.find(spread.series.check);
    if (!spread.is_collective() || !can_be_fitted(spread) || runs == seen.checks.end()) continue;
    if (runs->second.false_alarms < std::max(fewest_false_alarms, runs->second.runs / 20)) continue;
    if (runs->second.alarmed_users.size() < fewest_alarmed_users) continue;
    const double gap = 1 - spread.healthy.front().slowest / spread.healthy[spread.healthy.size() * 7 / 8].slowest;
    needed = std::max(needed, std::min(in_percent(gap + room_below_slowest), widest_for_network));
  }
  return needed;
}

double rounded_down(double figure) {
  const double scale = std::pow(10, 2 - std::floor(std::log10(figure)));
  return std::floor(figure * scale) / scale;
}

Measurement measurement_like(const FigureSeries& series) {
  return {.check = series.check, .device = {.kind = series.kind, .model = series.model}};
}

std::vector<FittedFloor> fit_floors(const std::vector<FigureSpread>& spreads, const Thresholds& thresholds) {
  std::vector<FittedFloor> floors;
  // gemm comes first, and its largest series sets the floor. The others can only lower it.
  for (const FigureSpread& spread : spreads) {
    const FigureSeries& series = spread.series;
    const SpeedRule& rule = find_check(series.check).figure.speed;
    if (rule.floor != FloorKind::gemm || !series.limits.empty() || !may_set_floor(spread)) continue;
    const double under_slowest = spread.healthy.front().slowest * (1 - room_below_slowest) / rule.floor_scale;
    const auto known = std::ranges::find(floors, series.model, &FittedFloor::model);
    if (known != floors.end()) {
      known->tflops = std::min(known->tflops, rounded_down(under_slowest));
    } else if (series.check == "gemm" && !split(series.model, " -_").empty()) {
      const double by_peers = spread.peer_limit(
          series.own_tolerance ? series.tolerance : speed_limits(measurement_like(series), thresholds).tolerance);
      const double floor = std::min({highest_floor * spread.median, by_peers, under_slowest});
      floors.push_back(
          {series.model, floor > 0 ? rounded_down(floor) : 0, series.floor, spread.median, spread.healthy.size()});
    }
  }
  return floors;
}

std::vector<Floor> as_floors(const std::vector<FittedFloor>& fitted) {
  std::vector<Floor> floors;
  floors.reserve(fitted.size());
  for (const FittedFloor& floor : fitted) floors.push_back({floor.model, floor.tflops});
  return floors;
}

// A floor holds for every name that has its words, so an H200's would also meet an H200 NVL.
void keep_others_as_they_are(std::vector<FittedFloor>& floors, const Observations& seen, const Thresholds& site) {
  std::vector<Floor> with_fitted = as_floors(floors);
  with_fitted.insert(with_fitted.end(), site.gemm_floors.begin(), site.gemm_floors.end());
  for (const std::string& model : seen.gpu_models) {
    const Device device{.kind = DeviceKind::cuda, .model = model};
    const auto before = gemm_floor(device, site.gemm_floors);
    if (std::ranges::count(floors, model, &FittedFloor::model) == 0 && gemm_floor(device, with_fitted) != before)
      floors.push_back({model, before.value_or(0), before.value_or(0)});
  }
  std::ranges::stable_sort(floors, std::greater(),
                           [](const FittedFloor& floor) { return split(floor.model, " -_").size(); });
  // A drop-in's list replaces the site's.
  for (const Floor& floor : site.gemm_floors) {
    if (std::ranges::count(floors, floor.model, &FittedFloor::model) == 0)
      floors.push_back({floor.model, floor.tflops, floor.tflops});
  }
}

}  // namespace

FittedThresholds fit_thresholds(const std::vector<FigureSpread>& spreads, const Observations& seen,
                                const Thresholds& site, Tighten tighten) {
  const Thresholds usual;
  FittedThresholds fitted{.thresholds = site};
  Thresholds& thresholds = fitted.thresholds;
  thresholds.gpu_tolerance_percent =
      fit_tolerance(spreads, true, site.gpu_tolerance_percent, usual.gpu_tolerance_percent);
  thresholds.cpu_tolerance_percent =
      fit_tolerance(spreads, false, site.cpu_tolerance_percent, usual.cpu_tolerance_percent);
  thresholds.network_tolerance_percent = fit_network_tolerance(spreads, seen, site.network_tolerance_percent);
  if (tighten == Tighten::no) {
    thresholds.gpu_tolerance_percent = std::max(thresholds.gpu_tolerance_percent, site.gpu_tolerance_percent);
    thresholds.cpu_tolerance_percent = std::max(thresholds.cpu_tolerance_percent, site.cpu_tolerance_percent);
  }
  fitted.floors = fit_floors(spreads, thresholds);
  if (tighten == Tighten::no)
    std::erase_if(fitted.floors, [](const FittedFloor& floor) { return floor.tflops > floor.before; });
  keep_others_as_they_are(fitted.floors, seen, site);
  thresholds.gemm_floors = as_floors(fitted.floors);
  return fitted;
}

SpeedLimits fitted_limits(const FigureSeries& series, const FittedThresholds& fitted) {
  if (series.model.empty()) return {.tolerance = fitted.thresholds.network_tolerance_percent / 100};
  SpeedLimits limits{series.floor, series.tolerance, series.drains, series.leeway};
  // Any other floor, and the tolerance that goes with it, depends on links that a series does not name.
  const FloorKind kind = find_check(series.check).figure.speed.floor;
  if (kind == FloorKind::nvswitch) return limits;
  const SpeedLimits with_fit = speed_limits(measurement_like(series), fitted.thresholds);
  if (!series.own_tolerance) limits.tolerance = with_fit.tolerance;
  if (kind == FloorKind::gemm && series.limits.empty() && !series.own_floor) limits.floor = with_fit.floor;
  return limits;
}

}  // namespace sanity::report
