// The number from which a check draws its data.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sanity::inline core {

using Seed = std::int64_t;

// Short enough to type, and exact in every reader of JSON.
constexpr Seed largest_seed = 999'999'999;

// The parameter that repeats an earlier run's data.
inline std::string seed_setting(std::string_view check) {
  return std::string(check) + ".seed";
}

}  // namespace sanity::inline core
