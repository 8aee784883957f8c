// Which products a GPU's figure comes from. On an H100 the products 3 to 18 repeat to 0.1% from run to run, and 3 to 50
// only to 1.8%. `bare-gemm 300` shows that.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/statistics.hpp"

namespace sanity::probes::gemm_window {

constexpr int size = 8192;
// A marginal GPU errs at the power cap, so the products go on until it has been there for a while.
constexpr int products = 100;
// So many are queued before the first one starts. They fill the window of the fastest GPU.
constexpr int queued = 32;

constexpr double opens_after_seconds = 0.002;
// The power controller steps in some 30 ms after the load begins, at a moment that differs from run to run.
constexpr double closes_after_seconds = 0.020;
constexpr std::size_t fewest_products = 3;

// The median time of the products that begin within the window, from the times of the first products.
inline double median_seconds(std::span<const double> seconds) {
  std::vector<double> window;
  double elapsed = 0;
  for (const double product : seconds.first(std::min<std::size_t>(seconds.size(), queued))) {
    if (elapsed >= closes_after_seconds && window.size() >= fewest_products) break;
    if (elapsed >= opens_after_seconds) window.push_back(product);
    elapsed += product;
  }
  // Products that were made small for want of memory can all end before it opens.
  return window.empty() ? median(seconds) : median(window);
}

}  // namespace sanity::probes::gemm_window
