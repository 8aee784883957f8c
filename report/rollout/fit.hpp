// Floors and tolerances fitted to a fleet's healthy devices. A model's floor is the lowest of the limit by peers, a
// little below its slowest healthy run, and a share of its median.
#pragma once

#include <vector>

#include "report/rollout/spread.hpp"

namespace sanity::report {

struct FittedFloor {
  std::string model;
  double tflops = 0;
  double before = 0;
  double median = 0;  // 0 if the floor was not fitted, and is only written down
  std::size_t devices = 0;
};

struct FittedThresholds {
  std::vector<FittedFloor> floors;  // in the order in which they are to match
  Thresholds thresholds;            // the site's, with all that was fitted
};

enum class Tighten : std::uint8_t { no, yes };

FittedThresholds fit_thresholds(const std::vector<FigureSpread>& spreads, const Observations& seen,
                                const Thresholds& site, Tighten tighten);

// What they come to for one series.
SpeedLimits fitted_limits(const FigureSeries& series, const FittedThresholds& fitted);

}  // namespace sanity::report
