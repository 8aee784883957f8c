// The system log, which is where root's programs say what went wrong.
#pragma once

#include <syslog.h>

#include <stdexcept>

namespace sanity::inline base {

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
