#include "prolog/keep.hpp"

#include <syslog.h>
#include <unistd.h>

#include "prolog/process.hpp"
#include "report/brake_switch.hpp"
#include "report/files.hpp"
#include "report/store.hpp"

namespace sanity {

using namespace std::chrono_literals;

namespace {

// These are programs of their own, so that a prolog loads neither SQLite nor libcurl.
void hand_to(std::string_view program, const Record& record) {
  Pipe input;
  Environment environment = inherit({"SLURM_CONF", "SLURM_CONF_SERVER"});
  environment["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin";
  Process process({{own_program(program)}, environment, {{STDIN_FILENO, input.read_end.get()}}});
  input.read_end.close();
  write_all(input.write_end.get(), encode(record) + "\n");
  input.write_end.close();
  process.wait();
}

void publish(const Config& config, const Record& record) {
  Store(config.state_dir).prune(config.keep_reports);
  if (config.shared_dir.empty() || record.job == 0 || (record.findings.empty() && !record.gated)) return;
  require_guarded(config.shared_dir);
  const Store shared(config.shared_dir);
  shared.write(record);
  shared.prune(config.keep_reports);
}

// Each on its own, since any of them may hang. A job that is about to be ended is in no hurry.
void hand_on(const Config& config, const Record& record) {
  detach([&] { publish(config, record); }, record.fate == Fate::ran ? 0ms : 2000ms);
  if (record.stage == Stage::gate || record.findings.empty()) return;
  // A retest's caller may ask about the node next.
  detach([&] { hand_to("archivist", record); }, record.stage == Stage::retest ? 3000ms : 0ms);
  const NotifySettings& notify = config.notify;
  if (!notify.webhooks.empty() || !notify.command.empty() || !notify.on_drain.empty()) {
    detach([&] { hand_to("notify", record); }, 0ms);
  }
}

}  // namespace

void store(const Config& config, const Record& record) {
  try {
    if (record.job != 0) Store(config.state_dir).write(record);
  } catch (const std::system_error& error) {
    syslog(LOG_ERR, "%s", error.what());
  }
}

void keep(const Config& config, const Record& record) {
  store(config, record);
  if (record.fate == Fate::ran && record.stage != Stage::retest) {
    // A healthy job waits for one fork, and not for all.
    detach([&] { hand_on(config, record); }, 0ms);
  } else {
    hand_on(config, record);
  }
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
