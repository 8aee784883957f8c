#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "prolog/process.hpp"

// Whatever doctor looks at may be broken, so it asks other processes, and never waits long.
namespace sanity {

// The first few thousand bytes of what the work returns; nothing if it hangs, crashes or throws.
std::optional<std::string> ask_detached(const std::function<std::string()>& work, std::chrono::milliseconds limit);

struct ProgramOutput {
  std::string text;  // output and errors together, as far as they came
  bool succeeded = false;
};

ProgramOutput ask_program(Launch launch, std::chrono::milliseconds limit);

}  // namespace sanity
