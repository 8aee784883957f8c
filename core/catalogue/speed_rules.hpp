#pragma once

#include "core/config/config.hpp"
#include "core/model/measurement.hpp"

namespace sanity::inline core {

// How the figure of a node check is judged.
struct SpeedRule {
  double floor = 0;        // none if 0
  double tolerance = 0.1;  // the fraction below its peers that is still healthy
  bool drains = true;      // otherwise a low figure only warns
};

SpeedRule speed_rule(const Measurement& measurement, const Thresholds& thresholds);

}  // namespace sanity::inline core
