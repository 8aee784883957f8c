// What the words and tests of a shell script come to, as far as that can be told without running anything.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sanity::doctor {

// Nothing, where only running the script would tell.
using ShellValue = std::optional<std::string>;
using ShellVariables = std::map<std::string, ShellValue>;

// It knows variables, and the usual ways in which a script finds its own folder. A pattern is left as it is.
ShellValue expand_word(std::string_view word, const ShellVariables& variables);

// Of `test`, `[` or `[[`, without the brackets. A file that this host lacks may be on the nodes, and decides nothing.
std::optional<bool> test_result(const std::vector<ShellValue>& operands);

}  // namespace sanity::doctor
