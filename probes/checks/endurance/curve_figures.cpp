#include "probes/checks/endurance/curve_figures.hpp"

#include <algorithm>

namespace sanity::probes {
namespace {

// The power controller needs this long to take hold, and the power reading is an average over a second.
constexpr double settling_seconds = 2;
constexpr double cool_until_seconds = 8;
constexpr double least_seconds_for_a_trend = 20;
constexpr double steady_within_celsius = 2;

// fmax passes over a NaN.
double greatest_in(const Curve& curve, Channel channel) {
  double found = NAN;
  for (const CurvePoint& point : curve) found = std::fmax(found, point[channel]);
  return found;
}

// Between the best and the worst of eight equal stretches, each longer than a swing of the power controller.
double variation_percent(const Curve& curve, Channel channel, double length) {
  constexpr int stretches = 8;
  const double each = (length - settling_seconds) / stretches;
  double best = NAN;
  double worst = NAN;
  for (int stretch = 0; stretch < stretches; ++stretch) {
    const double from = settling_seconds + stretch * each;
    const double mean = mean_between(curve, channel, from, from + each);
    best = std::fmax(best, mean);
    worst = std::fmin(worst, mean);
  }
  return 100 * (1 - worst / best);
}

// A device that was still warming in the second half has shown no steady state.
double steady_after(const Curve& curve, double final_celsius, double length) {
  double after = 0;
  for (const CurvePoint& point : curve) {
    if (std::abs(point[Channel::celsius] - final_celsius) > steady_within_celsius) after = point[Channel::seconds];
  }
  return after <= length / 2 ? after : NAN;
}

double count_at(const Curve& curve, Channel channel, double seconds) {
  double count = NAN;
  for (const CurvePoint& point : curve) {
    if (point[Channel::seconds] <= seconds) count = std::fmax(count, point[channel]);
  }
  return count;
}

// Where the swings begin, which have no rate; or else the end.
double steady_load_until(const Curve& curve) {
  const bool swung = curve.size() > 1 && std::isnan(curve.back()[Channel::tflops]) &&
                     !std::isnan(curve[curve.size() - 2][Channel::tflops]);
  return curve[curve.size() - (swung ? 2 : 1)][Channel::seconds];
}

}  // namespace

std::map<std::string, double> figures_of_burn(const Curve& curve) {
  using enum Channel;
  if (curve.empty()) return {};
  const double length = curve.back()[seconds];
  const double settled = std::min(settling_seconds, length / 2);
  const double loaded = steady_load_until(curve);
  const auto sustained = [&](Channel channel) { return mean_between(curve, channel, settled, loaded); };
  const auto at_the_end = [&](Channel channel) { return mean_between(curve, channel, 0.75 * loaded, loaded); };
  // The power controller moves the rate up and down once a second, so swings must not shorten a short burn's window.
  const double rate_from = std::min(settled, loaded - length / 2);

  std::map<std::string, double> figures = {
      {"burn_seconds", length},
      {"tflops", mean_between(curve, tflops, rate_from, loaded)},
      {"memory_gb_per_s", mean_between(curve, memory_gb_per_s, 0, length)},
      {"sm_active_percent", sustained(sm_active_percent)},
      {"tensor_active_percent", sustained(tensor_active_percent)},
      {"kernel_running_percent", sustained(kernel_running_percent)},
      {"ecc_corrected", greatest_in(curve, ecc_corrected)},
      {"ecc_corrected_late", greatest_in(curve, ecc_corrected) - count_at(curve, ecc_corrected, length / 2)},
      {"ecc_uncorrected", greatest_in(curve, ecc_uncorrected)},
      {"watts", sustained(watts)},
      {"power_percent", 100 * sustained(watts) / sustained(limit_watts)},
      {"sm_mhz", at_the_end(sm_mhz)},
      {"final_celsius", at_the_end(celsius)},
      {"peak_celsius", greatest_in(curve, celsius)},
      {"peak_memory_celsius", greatest_in(curve, memory_celsius)},
      // The margin follows the hottest spot, and swings by 10 degrees between readings.
      {"headroom_celsius", at_the_end(headroom_celsius)},
      {"throttled_percent", mean_between(curve, throttled_percent, 0, length)},
      {"slowdown_percent", mean_between(curve, slowdown_percent, 0, length)},
      {"seconds_to_throttle", greatest_in(curve, throttled_at)},
  };
  if (length >= least_seconds_for_a_trend) {
    figures["rate_variation_percent"] = variation_percent(curve, tflops, loaded);
    figures["memory_variation_percent"] = variation_percent(curve, memory_gb_per_s, loaded);
    const double cool = figures["cool_tflops"] = mean_between(curve, tflops, settling_seconds, cool_until_seconds);
    const double hot = figures["hot_tflops"] = at_the_end(tflops);
    if (!std::isnan(at_the_end(celsius))) {
      figures["lost_to_heat_percent"] = std::max(0.0, 100 * (1 - hot / cool));
      figures["seconds_to_steady"] = steady_after(curve, at_the_end(celsius), length);
    }
  }
  std::erase_if(figures, [](const auto& figure) { return !std::isfinite(figure.second); });
  return figures;
}

}  // namespace sanity::probes
