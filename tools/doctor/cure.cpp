#include "tools/doctor/cure.hpp"

#include <cctype>

#include <fmt/format.h>

namespace sanity::doctor {

CureStep Cure::main_step() const {
  const auto found = std::ranges::find_if(steps, [](const CureStep& step) { return !step.lines.empty(); });
  return found == steps.end() ? CureStep() : *found;
}

CureStep to_run(Lines commands) {
  return {Edit::run, "", std::move(commands)};
}

std::string heading_of(const CureStep& step) {
  switch (step.edit) {
    case Edit::run:
      return "Run:";
    case Edit::set:
      return fmt::format("In {}:", step.file);
    case Edit::append:
      return fmt::format("In {}, at the end:", step.file);
    case Edit::insert:
      return fmt::format("In {}, before line {}:", step.file, step.line);
    case Edit::replace:
      return fmt::format("In {}, in the place of line {}:", step.file, step.line);
    case Edit::remove:
      break;
  }
  return fmt::format("In {}, remove line {}.", step.file, step.line);
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-+=.,:/@%").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + "'";
}

}  // namespace sanity::doctor
