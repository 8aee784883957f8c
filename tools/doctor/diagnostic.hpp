// A diagnostic: one thing that doctor has to say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace sanity::doctor {

// A note is about something optional; only a mistake makes the command fail.
enum class Severity : std::uint8_t { note, warning, mistake };
SANITY_NAMES(Severity, "note", "warning", "mistake")

struct Diagnostic {
  Severity severity = Severity::mistake;
  std::string topic;
  std::string text;
  std::string file;                // where the lines belong; empty if they are commands to run
  std::vector<std::string> lines;  // that set it right

  bool operator==(const Diagnostic&) const = default;
};

using Diagnostics = std::vector<Diagnostic>;

}  // namespace sanity::doctor
