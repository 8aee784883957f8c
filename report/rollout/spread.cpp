#include "report/rollout/spread.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/judge/peers.hpp"

namespace sanity::report {
namespace {

// SpeedPeers never widens its margin by more.
constexpr double widest_scatter = 0.10;

template <typename Value>
std::vector<double> each_of(const std::vector<PlottedDevice>& devices, const Value& value) {
  std::vector<double> values(devices.size());
  std::ranges::transform(devices, values.begin(), value);
  return values;
}

void set_apart(FigureSpread& spread, const auto& is_apart) {
  const auto apart = std::ranges::stable_partition(spread.healthy, std::not_fn(is_apart));
  std::ranges::move(apart, std::back_inserter(spread.apart));
  spread.healthy.erase(apart.begin(), apart.end());
}

FigureSpread spread_among(const FigureSeries& series, const SeriesFigures& devices) {
  FigureSpread spread{series};
  for (const auto& [name, device] : devices) {
    spread.runs += std::ssize(device.runs);
    spread.healthy.push_back(
        {name.first, name.second, std::ranges::min(device.runs), median(device.runs), device.drill});
  }
  std::ranges::stable_sort(spread.healthy, {}, &PlottedDevice::slowest);
  set_apart(spread, [](const PlottedDevice& device) { return device.drill; });
  // Where half of the devices are slow, the median is one of them.
  const double upper = quantile(each_of(spread.healthy, &PlottedDevice::slowest), 0.75, Between::nearer);
  set_apart(spread, [&](const PlottedDevice& device) {
    return device.slowest < upper * (1 - series.default_tolerance - 2 * widest_scatter);
  });
  const SpeedPeers peers(each_of(spread.healthy, &PlottedDevice::slowest));
  set_apart(spread, [&](const PlottedDevice& device) {
    return peers.rank(device.slowest, series.default_tolerance).value_or(Standing()).shortfall > 0;
  });
  std::ranges::stable_sort(spread.apart, {}, &PlottedDevice::slowest);
  if (spread.healthy.empty()) return spread;

  spread.median = median(each_of(spread.healthy, &PlottedDevice::typical));
  const auto distance = [&](const PlottedDevice& device) { return std::abs(device.typical / spread.median - 1); };
  spread.deviation = 1.4826 * median(each_of(spread.healthy, distance));
  const auto drop = [](const PlottedDevice& device) { return 1 - device.slowest / device.typical; };
  spread.run_drop = quantile(each_of(spread.healthy, drop), 0.95, Between::lower);
  return spread;
}

}  // namespace

std::vector<FigureSpread> spreads_of(const Observations& seen) {
  std::vector<FigureSpread> spreads;
  spreads.reserve(seen.figures.size());
  for (const auto& [series, devices] : seen.figures) spreads.push_back(spread_among(series, devices));
  std::ranges::stable_sort(spreads, {}, [](const FigureSpread& spread) {
    return std::pair(look_up_check(spread.series.check), -std::ssize(spread.healthy) - std::ssize(spread.apart));
  });
  return spreads;
}

}  // namespace sanity::report
