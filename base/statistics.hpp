#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

// Of values with gaps. Each is NaN where there is no value at all, so that any comparison with it is false.
namespace sanity::inline base {

inline double quantile(std::span<const double> values, double share) {
  std::vector<double> known;
  std::ranges::remove_copy_if(values, std::back_inserter(known), [](double value) { return std::isnan(value); });
  if (known.empty()) return NAN;
  const auto nth = known.begin() + std::lround(share * static_cast<double>(known.size() - 1));
  std::ranges::nth_element(known, nth);
  return *nth;
}

inline double middle(std::span<const double> values) {
  return quantile(values, 0.5);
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
