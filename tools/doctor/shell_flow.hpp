// Follows a shell script without running it, and tells how surely each of its commands is reached.
#pragma once

#include <cstdint>
#include <functional>

#include "tools/doctor/shell_syntax.hpp"
#include "tools/doctor/shell_words.hpp"

namespace sanity::doctor {

enum class Reach : std::uint8_t { always, maybe, never };

// A script that fails stops the job, so only the ways in which it succeeds count.
struct Flow {
  Reach reach = Reach::always;
  std::string why;  // unless always, as in "line 3 of /etc/slurm/prolog.sh ends the script before it"

  // The less certain of the two.
  Flow within(Reach limit, const std::string& reason) const { return limit > reach ? Flow{limit, reason} : *this; }
};

// A command that is neither the shell's own nor a function of the script.
struct ShellCall {
  Lines words;  // as written, and without exec, timeout and their like
  std::vector<ShellValue> values;
  Flow flow;
  fs::path script;
  int line = 0;
};

struct ShellVisitor {
  std::function<void(const ShellCall&)> on_call;
  // The text of a file that a script takes in with `.` or `source`, if it is to be followed.
  std::function<std::optional<std::string>(const ShellCall&)> text_to_source;
  // The files that a pattern of a `for` matches.
  std::function<std::vector<fs::path>(const std::string& pattern, const Flow&)> files_of;
};

// Commands that are never reached are visited too. Throws ShellSyntaxError.
void follow_shell(const fs::path& script, std::string_view text, ShellVariables variables, const Flow& flow,
                  const ShellVisitor& visitor);

}  // namespace sanity::doctor
