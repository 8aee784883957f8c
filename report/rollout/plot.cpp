// The histogram of a figure, and its picture in a terminal.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "report/rollout/rollout.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t plot_bins = 72;
constexpr int plot_rows = 4;

}  // namespace

std::size_t SpreadPlot::bin_of(double figure) const {
  return static_cast<std::size_t>(std::clamp((figure - low) / (high - low) * plot_bins, 0.0, plot_bins - 1.0));
}

SpreadPlot plot_of(const FigureSpread& spread, const FittedThresholds& fitted) {
  SpreadPlot plot{.healthy = std::vector<int>(plot_bins), .apart = std::vector<int>(plot_bins)};
  const auto mark = [&](char letter, const char* name, double at) {
    if (at > 0) plot.marks.push_back({letter, name, at});
  };
  const double fitted_floor = fitted_limits(spread.series, fitted).floor;
  mark('F', "floor", spread.series.floor);
  mark('P', "limit by peers", spread.peer_limit(spread.series.tolerance));
  if (fitted_floor != spread.series.floor) mark('D', "drop-in's floor", fitted_floor);

  std::vector<double> ends;
  for (const auto* devices : {&spread.healthy, &spread.apart}) {
    if (!devices->empty()) ends.insert(ends.end(), {devices->front().slowest, devices->back().slowest});
  }
  for (const SpreadPlot::Mark& each : plot.marks) ends.push_back(each.at);
  const auto [least, most] = std::ranges::minmax(ends);
  // One dead-slow device must not squeeze all the others into a single bar. It is drawn at the edge.
  double low = least;
  if (!spread.healthy.empty()) {
    double of_interest = spread.healthy.front().slowest;
    for (const SpreadPlot::Mark& each : plot.marks) of_interest = std::min(of_interest, each.at);
    low = std::max(least, of_interest - 0.3 * (most - of_interest));
  }
  const double margin = 0.03 * std::max(most - low, 0.1 * most);
  plot.low = std::max(0.0, low - margin);
  plot.high = most + margin;
  for (const PlottedDevice& device : spread.healthy) ++plot.healthy[plot.bin_of(device.slowest)];
  for (const PlottedDevice& device : spread.apart) ++plot.apart[plot.bin_of(device.slowest)];
  return plot;
}

Lines draw(const SpreadPlot& plot) {
  const double tallest = std::max(plot_rows, std::ranges::max(plot.healthy));
  Lines lines;
  for (int row = plot_rows; row > 0; --row) {
    std::string line(plot_bins, ' ');
    for (std::size_t bin = 0; bin < plot_bins; ++bin) {
      const double height = plot_rows * plot.healthy[bin] / tallest;
      if (height > row - 1) line[bin] = height > row - 0.5 ? '#' : '.';
      if (row == 1 && plot.apart[bin] > 0) line[bin] = 'x';
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty()) lines.push_back(line);
  }
  std::string axis(plot_bins, '-');
  for (const SpreadPlot::Mark& mark : plot.marks) {
    std::size_t bin = plot.bin_of(mark.at);
    // Two thresholds may be one and the same.
    while (axis[bin] != '-' && bin > 0) --bin;
    axis[bin] = mark.letter;
  }
  lines.push_back(axis);
  lines.push_back(
      fmt::format("{:<{}}{:>{}}", format_figure(plot.low), plot_bins / 2, format_figure(plot.high), plot_bins / 2));
  return lines;
}

}  // namespace sanity::report
