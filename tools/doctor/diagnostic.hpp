#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace sanity {

// A note is about something optional; only a mistake makes the command fail.
enum class Gravity : std::uint8_t { note, warning, mistake };

constexpr auto names(Gravity /*tag*/) {
  return std::to_array<std::string_view>({"note", "warning", "mistake"});
}

struct Diagnostic {
  Gravity gravity = Gravity::mistake;
  std::string topic;
  std::string text;
  std::string file;                // where the lines belong; empty if they are commands to run
  std::vector<std::string> lines;  // that set it right

  bool operator==(const Diagnostic&) const = default;
};

using Diagnostics = std::vector<Diagnostic>;

}  // namespace sanity
