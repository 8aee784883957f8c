// The structure of a shell script: enough of sh and bash to tell which of its commands are reached.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "tools/doctor/shell_tokens.hpp"

namespace sanity::doctor {

enum class ShellForm : std::uint8_t {
  simple,      // `words`
  sequence,    // `parts`, one after the other
  branch,      // if, && and ||: a condition, what follows its success, and what follows its failure
  negation,    // of its part
  subshells,   // ( ), or a pipeline: no part can end the script
  background,  // its part is not waited for
  for_each,    // `words` are the variable and its values
  loop,        // while and until: a condition and a body
  choice,      // case: its word; each part is a sequence whose `words` are its patterns
  function,    // its name and its body
};

struct ShellCommand {
  ShellForm form = ShellForm::sequence;
  int line = 0;
  Lines words;  // with their quotes
  std::vector<ShellCommand> parts;
};

// Throws ShellSyntaxError.
ShellCommand parse_shell(std::string_view script);

}  // namespace sanity::doctor
