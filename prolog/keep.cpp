#include "prolog/keep.hpp"

#include <syslog.h>

#include "prolog/process.hpp"
#include "report/brake_switch.hpp"
#include "report/files.hpp"
#include "report/store.hpp"

namespace sanity {

using namespace std::chrono_literals;

void keep(const Config& config, const Record& record) {
  const Store local(config.state_dir);
  try {
    local.write(record);
  } catch (const std::system_error& error) {
    syslog(LOG_ERR, "%s", error.what());
  }
  const auto publish = [&] {
    local.prune(config.keep_reports);
    if (config.shared_dir.empty() || (record.findings.empty() && !record.gated)) return;
    require_guarded(config.shared_dir);
    const Store shared(config.shared_dir);
    shared.write(record);
    shared.prune(config.keep_reports);
  };
  // A job that is about to be ended takes its processes with it, and is in no hurry.
  detach(publish, record.fate == Fate::ran ? 0ms : 2000ms);
}

BrakeSwitch fetch_brake_switch(const Config& config) {
  if (config.shared_dir.empty()) return {};
  const auto copy = [&] {
    require_guarded(config.shared_dir);
    write_brake_switch(config.state_dir, read_brake_switch(config.shared_dir));
  };
  detach(copy, 2s);
  return read_brake_switch(config.state_dir);
}

}  // namespace sanity
