#include "tools/doctor/shell_words.hpp"

#include <fnmatch.h>

#include <cctype>

#include "base/text.hpp"
#include "tools/doctor/shell_tokens.hpp"

namespace sanity::doctor {
namespace {

// Doubling a variable again and again must not fill the memory.
constexpr std::size_t longest_value = 4096;

std::size_t name_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size() && (std::isalnum(static_cast<unsigned char>(text[length])) != 0 || text[length] == '_'))
    ++length;
  return length;
}

// NOLINTBEGIN(misc-no-recursion): each call has a part of a word whose depth shell_tokens has bounded
// What stands in ${ }.
ShellValue expand_parameter(std::string_view inside, const ShellVariables& variables) {
  const std::string name(inside.substr(0, name_length(inside)));
  const std::string_view rest = inside.substr(name.size());
  const auto found = variables.find(name);
  // slurmd gives its hooks no variables but Slurm's.
  const bool unset = found == variables.end() && !name.starts_with("SLURM") && !name.starts_with("SPANK");
  if (unset && (rest.starts_with(":-") || rest.starts_with(":="))) return expand_word(rest.substr(2), variables);
  if (found == variables.end() || !found->second) return std::nullopt;
  const std::string& value = *found->second;
  if (rest == "%/*") return value.substr(0, value.rfind('/'));
  if (rest == "##*/") return value.substr(value.rfind('/') + 1);
  const bool as_it_is = rest.empty() || rest == "[0]" || (rest.starts_with(":-") && !value.empty());
  return as_it_is ? ShellValue(value) : std::nullopt;
}

// What stands in $( ).
ShellValue expand_command(std::string_view inside, const ShellVariables& variables) {
  const auto tokens = shell_tokens(inside);
  if (tokens.size() < 2 || !std::ranges::all_of(tokens, &ShellToken::is_word)) return std::nullopt;
  if (tokens.size() > 3 || (tokens.size() == 3 && !tokens[1].text.starts_with('-'))) return std::nullopt;
  const ShellValue operand = expand_word(tokens.back().text, variables);
  if (!operand) return std::nullopt;
  const fs::path command = fs::path(tokens.front().text).filename();
  if (command == "dirname") return fs::path(*operand).parent_path();
  if (command == "basename") return fs::path(*operand).filename();
  std::error_code absent;
  const fs::path real = command == "realpath" || command == "readlink" ? fs::canonical(*operand, absent) : "";
  return real.empty() ? std::nullopt : ShellValue(real);
}

ShellValue expand_unit(std::string_view unit, const ShellVariables& variables) {
  if (unit.size() == 1) return std::string(unit);
  if (unit.starts_with('\\')) return std::string(unit.substr(1));
  if (unit.starts_with("${")) return expand_parameter(unit.substr(2, unit.size() - 3), variables);
  if (unit.starts_with("$(")) return expand_command(unit.substr(2, unit.size() - 3), variables);
  if (unit.starts_with('$')) return expand_parameter(unit.substr(1), variables);
  if (unit.starts_with('`')) return expand_command(unit.substr(1, unit.size() - 2), variables);
  return unit.starts_with('\'') ? ShellValue(unit.substr(1, unit.size() - 2)) : std::nullopt;
}

}  // namespace

ShellValue expand_word(std::string_view word, const ShellVariables& variables) try {
  std::string value;
  bool in_quotes = false;
  for (std::size_t at = 0, end = 0; at < word.size(); at = end) {
    end = at + 1;
    if (word[at] == '"') {
      in_quotes = !in_quotes;
      continue;
    }
    end = end_of_shell_unit(word, at, in_quotes);
    if (word[at] == '$' && end == at + 1) end += std::max<std::size_t>(1, name_length(word.substr(end)));
    const ShellValue part = expand_unit(word.substr(at, end - at), variables);
    if (!part || value.size() > longest_value) return std::nullopt;
    value += *part;
  }
  return value;
} catch (const ShellSyntaxError&) {
  return std::nullopt;
}

std::optional<bool> test_result(const std::vector<ShellValue>& operands) {
  if (operands.size() > 4 || std::ranges::count(operands, ShellValue()) > 0) return std::nullopt;
  if (operands.size() > 1 && operands[0] == "!") {
    const auto result = test_result({operands.begin() + 1, operands.end()});
    return result ? std::optional(!*result) : std::nullopt;
  }
  if (operands.size() == 3 && (operands[1] == "=" || operands[1] == "==" || operands[1] == "!="))
    return (fnmatch(operands[2]->c_str(), operands[0]->c_str(), 0) == 0) == (operands[1] != "!=");
  if (operands.size() != 2) return std::nullopt;
  const std::string& test = *operands[0];
  if (test == "-n" || test == "-z") return operands[1]->empty() == (test == "-z");
  std::error_code absent;
  const fs::file_status file = fs::status(*operands[1], absent);
  if (absent) return std::nullopt;
  if (test == "-x") return (file.permissions() & fs::perms::owner_exec) != fs::perms::none;
  if (test == "-f") return fs::is_regular_file(file);
  if (test == "-d") return fs::is_directory(file);
  return test == "-e" || test == "-r" ? std::optional(true) : std::nullopt;
}
// NOLINTEND(misc-no-recursion)

}  // namespace sanity::doctor
