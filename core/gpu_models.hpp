#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/measurement.hpp"

namespace sanity {

struct Floor {
  std::string model;  // words that the device's name must all contain, or "cpu" for any CPU
  double tflops = 0;  // 0 switches the floor off
};

// The least gemm rate of a healthy device at its default limits. A site's floors come before the built-in ones.
std::optional<double> gemm_floor(const Device& device, const std::vector<Floor>& site_floors);

}  // namespace sanity
