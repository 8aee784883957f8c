// Looking things up in readings, where whatever could not be read is absent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <fmt/format.h>

#include "core/model/measurement.hpp"

namespace sanity::inline core::counters {

inline std::int64_t number(const Reading& reading, const std::string& key) {
  const auto found = reading.numbers.find(key);
  return found == reading.numbers.end() ? 0 : found->second;
}

inline std::string fact(const Reading& reading, const std::string& key) {
  const auto found = reading.facts.find(key);
  return found == reading.facts.end() ? "" : found->second;
}

// An empty reading if there is none.
inline Reading about(const Readings& readings, const std::string& subject) {
  const auto found = std::ranges::find(readings, subject, &Reading::subject);
  return found == readings.end() ? Reading{} : *found;
}

// 0 without both values. A counter that fell was reset, and has counted from zero since.
inline std::int64_t rise(const Reading& before, const Reading& now, const std::string& key) {
  if (!before.numbers.contains(key) || !now.numbers.contains(key)) return 0;
  const std::int64_t earlier = number(before, key);
  const std::int64_t later = number(now, key);
  return later >= earlier ? later - earlier : later;
}

}  // namespace sanity::inline core::counters
