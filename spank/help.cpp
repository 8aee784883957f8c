// --sanity-check=help
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "core/catalogue/catalogue.hpp"
#include "core/config/request.hpp"
#include "spank/hooks.hpp"

namespace sanity::spank {
namespace {

// sbatch looks for its script along PATH too.
bool names_a_script(const std::string& word) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(std::string(".:") + (path ? path : ""), ":"), [&](const fs::path& folder) {
    std::error_code absent;
    if (!fs::is_regular_file(folder / word, absent)) return false;
    std::ifstream file(folder / word);
    return file.get() == '#' && file.get() == '!';
  });
}

}  // namespace

void exit_if_help(std::string_view checks) {
  if (lower(trim(checks)) != "help") return;
  std::string text = describe_catalogue() + "Options:\n";
  for (const Option& option : options()) {
    text += std::string("  --") + option.name + "=" + option.argument + "\n      " + option.usage + "\n";
  }
  std::fputs(text.c_str(), stdout);
  std::exit(0);
}

void help_before_script() {
  if (std::string_view(program_invocation_short_name) != "sbatch") return;
  const std::string option = std::string("--") + options().front().name;
  std::ifstream arguments("/proc/self/cmdline");
  std::string earlier;
  std::getline(arguments, earlier, '\0');
  for (std::string word; std::getline(arguments, word, '\0') && word != "--"; earlier = word) {
    if (word.starts_with(option + "=")) exit_if_help(word.substr(option.size() + 1));
    if (earlier == option) exit_if_help(word);
    if (word.starts_with('-') || word == ":") continue;
    // What follows a script is its own, and with a script sbatch does not wait. We do not know which of Slurm's
    // options take a value.
    const bool may_be_value = earlier.starts_with('-') && earlier.find('=') == std::string::npos;
    if (!may_be_value || names_a_script(word)) return;
  }
}

}  // namespace sanity::spank
