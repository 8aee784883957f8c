// Suggestions for a command line that CLI11 has refused. Only the caller includes CLI11, which is slow to compile.
#pragma once

#include "base/text.hpp"

namespace sanity::inline base {

// Throws InputError, with the nearest choice, if `app` was given a command or a long option that it does not have.
void refuse_mistyped(const auto& app) {
  const auto refuse = [](std::string_view what, std::string_view typed, const Names& known) {
    choose(what, typed, std::vector<std::string_view>(known.begin(), known.end()));
  };
  Names commands;
  for (const auto* command : app.get_subcommands({})) commands.push_back(command->get_name());
  Names options;
  for (const auto* option : app.get_options()) {
    if (option->get_group().empty()) continue;  // hidden
    for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
  }
  const Names unused = app.remaining();
  for (const std::string& word : unused) {
    if (!word.starts_with('-') && !commands.empty() && app.get_subcommands().empty() && word == unused.front())
      refuse("command", word, commands);
    if (word.starts_with("--") && word != "--") refuse("option", word.substr(0, word.find('=')), options);
  }
}

}  // namespace sanity::inline base
