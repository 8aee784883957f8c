// The one place where a process is started. The plugin uses it too, so it needs no library.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sanity::inline base {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

// Empty if the variable is not set.
std::string variable(const char* name);
// Those of our own variables whose names are given, whole or as a prefix that ends in '*'.
Environment inherit(const std::vector<std::string_view>& names);

// Each is NAME=VALUE, and replaces what was there.
inline void set_variables(Environment& environment, const std::vector<std::string>& settings) {
  for (const std::string& setting : settings) {
    const auto equals = setting.find('=');
    environment[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
}

// What our death, and the signals around us, do to a child.
enum class Lifetime : std::uint8_t {
  ours,         // it is killed when we die
  own_group,    // the same, and it leads a process group that ends with it
  own_session,  // the terminal's signals do not reach it, and our death sends it SIGHUP, so that it can tidy up
  independent,  // our death does nothing to it
  survivor,     // nor does any signal but SIGKILL
};

struct Launch {
  Arguments arguments;  // the first is the program's path
  Environment environment;
  std::map<int, int> descriptors;  // the child's number, and ours. It has no others, but /dev/null for 0, 1 and 2.
  Lifetime lifetime = Lifetime::ours;
  int folder = -1;  // an open folder to start in
  // For Slurm's own processes and for those that hold a device, which must not be copied. We stand still until the
  // program is loaded, so this is not for one on a file system that may hang.
  bool without_fork = false;
  std::function<int()> work;  // runs in place of a program, and returns the exit status
};

struct Child {
  pid_t pid = 0;
  std::shared_ptr<int> error;  // why its program could not be run, once it has ended; otherwise 0
};

// The child has the default action for every signal. Throws std::system_error.
Child spawn(const Launch& launch);

}  // namespace sanity::inline base
