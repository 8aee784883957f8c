#pragma once

#include <chrono>
#include <string>

#include "base/process.hpp"

// Whatever doctor looks at may be broken, so it asks other processes, and never waits long.
namespace sanity::doctor {

struct ProgramOutput {
  std::string text;  // output and errors together, as far as they came
  bool succeeded = false;
};

ProgramOutput ask_program(Launch launch, std::chrono::milliseconds limit);

}  // namespace sanity::doctor
