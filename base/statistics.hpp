// Quantiles and means of values with gaps, which are NaN. Each is NaN where there is no value at all, so that any
// comparison with it is false.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace sanity::inline base {

// What a quantile is that falls between two values.
enum class Between : std::uint8_t { interpolated, lower, nearer };

inline double quantile(std::span<const double> values, double share, Between between = Between::interpolated) {
  std::vector<double> known;
  std::ranges::remove_copy_if(values, std::back_inserter(known), [](double value) { return std::isnan(value); });
  if (known.empty()) return NAN;
  double place = share * static_cast<double>(known.size() - 1);
  if (between != Between::interpolated) place = between == Between::lower ? std::floor(place) : std::round(place);
  const auto below = known.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(known, below);
  const double beyond = place - std::floor(place);
  return beyond > 0 ? std::lerp(*below, *std::min_element(below + 1, known.end()), beyond) : *below;
}

inline double median(std::span<const double> values, Between between = Between::interpolated) {
  return quantile(values, 0.5, between);
}

inline double mean(std::span<const double> values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

// With a gap wherever `keep` refuses the index.
inline std::vector<double> where(std::vector<double> values, const auto& keep) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (!keep(index)) values[index] = NAN;
  }
  return values;
}

}  // namespace sanity::inline base
