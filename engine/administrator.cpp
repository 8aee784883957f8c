#include "engine/administrator.hpp"

#include <pwd.h>
#include <unistd.h>

#include <limits>

#include "base/spawn.hpp"
#include "base/system_files.hpp"
#include "base/text.hpp"

namespace sanity::engine {

std::string administrator() {
  // A sudo inside root's shell names root.
  if (const std::string name = variable("SUDO_USER"); !name.empty() && name != "root") return printable(name, 64);
  // The kernel's stands for "nobody has logged in", as under systemd.
  constexpr std::int64_t unset = std::numeric_limits<uid_t>::max();
  const std::int64_t logged_in = number_in("/proc/self/loginuid").value_or(unset);
  const uid_t uid = logged_in == unset ? getuid() : static_cast<uid_t>(logged_in);
  const passwd* user = getpwuid(uid);
  return user != nullptr ? printable(user->pw_name, 64) : "uid " + std::to_string(uid);
}

}  // namespace sanity::engine
