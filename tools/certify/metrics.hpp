// The metrics of a certificate, and their grades.
#pragma once

#include "tools/certify/certificate.hpp"

namespace sanity::certify {

// The limits of speed are for the default tolerances, and move with a site's own.
std::vector<Metric> metrics_for(DeviceKind kind, const Thresholds& thresholds);

// A where the value passes no limit.
Grade grade_of(const Metric& metric, double value);

}  // namespace sanity::certify
