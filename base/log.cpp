#include "base/log.hpp"

namespace sanity::inline base {
namespace {

// Null in the plugin, whose log is Slurm's to name.
const char* log_name = nullptr;
int log_options = 0;

}  // namespace

void open_log(const char* name, int options) {
  log_name = name;
  log_options = options;
  openlog(name, options, LOG_DAEMON);
}

void disconnect_log() {
  // That also forgets the name.
  closelog();
  if (log_name != nullptr) open_log(log_name, log_options);
}

}  // namespace sanity::inline base
