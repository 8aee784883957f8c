// How one figure is spread over like devices, and which of them stand apart.
#pragma once

#include <string>
#include <vector>

#include "report/rollout/observations.hpp"

namespace sanity::report {

struct PlottedDevice {
  std::string node;
  std::string label;
  double slowest = 0;  // of its runs, since that is the one that meets a threshold
  double typical = 0;  // their median
  bool drill = false;
};

struct FigureSpread {
  FigureSeries series;
  std::int64_t runs = 0;
  // Told apart by the figures and the default tolerance, so that a setting which is wrong cannot vouch for itself.
  std::vector<PlottedDevice> healthy;  // the slowest first
  std::vector<PlottedDevice> apart;
  double median = 0;     // these three are of the healthy ones; 0 if there are none
  double deviation = 0;  // between devices, as a fraction of the median
  double run_drop = 0;   // how far below its own median a device's slowest run lies, at the 95th percentile

  bool is_collective() const { return series.model.empty(); }
  // The figure below which its peers convict a device.
  double peer_limit(double tolerance) const { return median * std::max(0.0, 1 - tolerance - series.leeway); }
};

// In the catalogue's order, and the largest series of a check first.
std::vector<FigureSpread> spreads_of(const Observations& seen);

}  // namespace sanity::report
