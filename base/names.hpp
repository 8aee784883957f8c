// Enumerations that people or files spell out.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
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

// For what a program wrote, which a later release may have more names for.
template <Named Enum>
std::optional<Enum> find_name(std::string_view name) {
  const auto known = names(Enum{});
  const auto found = std::ranges::find(known, name);
  return found == known.end() ? std::nullopt : std::optional(static_cast<Enum>(found - known.begin()));
}

// Throws InputError with the valid choices and the nearest one.
template <Named Enum>
Enum parse_name(std::string_view what, std::string_view typed) {
  return static_cast<Enum>(choose(what, typed, names(Enum{})));
}

}  // namespace sanity::inline base
