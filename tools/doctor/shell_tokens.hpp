// Splits a shell script into words and operators.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sanity::doctor {

// The script is wrong, or uses syntax that is not known here.
struct ShellSyntaxError : std::runtime_error {
  ShellSyntaxError() : std::runtime_error("the script cannot be read") {}
};

struct ShellToken {
  std::string text;  // a word keeps its quotes; the end of a line is the operator ";"
  bool is_word = false;
  int line = 0;
};

// Without comments, redirections and here-documents. Throws ShellSyntaxError.
std::vector<ShellToken> shell_tokens(std::string_view script);

// The place after the quotation, escape or bracket that opens at `at`, or after that one character. Throws
// ShellSyntaxError if it is not closed.
std::size_t end_of_shell_unit(std::string_view text, std::size_t at, bool in_quotes = false);

}  // namespace sanity::doctor
