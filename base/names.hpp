// Enumerations that people or files spell out.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "base/text.hpp"

namespace sanity::inline base {

// Follows the enumeration, with a name for each of its values in their order.
#define SANITY_NAMES(Enum, ...)                            \
  constexpr auto names(Enum /*tag*/) {                     \
    return std::to_array<std::string_view>({__VA_ARGS__}); \
  }

template <typename Enum>
concept Named = requires(Enum value) { names(value); };

template <Named Enum>
constexpr std::string_view name_of(Enum value) {
  return names(value).at(static_cast<std::size_t>(value));
}

// Throws InputError with the valid choices and the nearest one.
template <Named Enum>
Enum parse_name(std::string_view what, std::string_view typed) {
  return static_cast<Enum>(choose(what, typed, names(Enum{})));
}

}  // namespace sanity::inline base
