// The system log, which is where root's programs say what went wrong.
#pragma once

#include <syslog.h>

#include <stdexcept>

namespace sanity::inline base {

// As openlog, but the name also holds in a child that `spawn` forks. The name must be a literal.
void open_log(const char* name, int options);

// Closes the connection to the log. The next message makes a new one, under the same name.
void disconnect_log();

// For work whose failure must stop nothing else. Returns whether it succeeded.
bool or_log(const auto& work) {
  try {
    work();
    return true;
  } catch (const std::runtime_error& error) {
    syslog(LOG_ERR, "%s", error.what());
    return false;
  }
}

}  // namespace sanity::inline base
