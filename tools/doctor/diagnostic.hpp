// A diagnostic: one thing that doctor has to say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "tools/doctor/cure.hpp"

namespace sanity::doctor {

// A note is about something optional; only a mistake makes the command fail.
enum class Severity : std::uint8_t { note, warning, mistake };
SANITY_NAMES(Severity, "note", "warning", "mistake")

struct Diagnostic {
  Severity severity = Severity::mistake;
  std::string topic;
  std::string text;
  Cure cure;
  bool open_question = false;  // this host cannot tell, and an answer from a compute node takes its place

  bool operator==(const Diagnostic&) const = default;
};

using Diagnostics = std::vector<Diagnostic>;

}  // namespace sanity::doctor
