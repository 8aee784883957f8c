// The verdict of a finding.
#pragma once

#include <cstdint>

#include "base/names.hpp"

namespace sanity::inline core {

// Ordered by severity, so that the verdict of a whole is the maximum of its parts.
enum class Verdict : std::uint8_t { skipped, pass, warn, inconclusive, slow, fault };
SANITY_NAMES(Verdict, "skipped", "pass", "warn", "inconclusive", "slow", "fault")

constexpr bool is_failure(Verdict verdict) {
  return verdict >= Verdict::slow;
}

}  // namespace sanity::inline core
