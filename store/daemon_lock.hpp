// The lock that sanity-checkd holds while it runs, by which others can tell that it does.
#pragma once

#include "base/file_lock.hpp"

namespace sanity::store {

// It is not held if another daemon has it.
inline FileLock take_daemon_lock(const fs::path& run_dir, std::chrono::seconds patience) {
  return {run_dir / "daemon.lock", patience};
}

// Only root can tell.
inline bool daemon_runs(const fs::path& run_dir) {
  try {
    return fs::exists(run_dir / "daemon.lock") && !take_daemon_lock(run_dir, {}).held();
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace sanity::store
