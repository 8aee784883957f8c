#include "engine/keep.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "base/process.hpp"
#include "base/system_files.hpp"
#include "core/protocol/plugin.hpp"
#include "engine/back_in_service.hpp"
#include "engine/exposures.hpp"
#include "engine/ledger.hpp"
#include "store/brake_switch.hpp"
#include "store/folders.hpp"
#include "store/job_folder.hpp"
#include "store/job_log.hpp"
#include "store/job_records.hpp"
#include "store/outbox.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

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
  process.wait_for(10min);
}

// The switch's file is never removed, so a missing one may be a folder that is not mounted, and releases nothing.
std::optional<BrakeSwitch> shared_brake_switch(const Config& config) {
  store::require_guarded(config.shared_dir);
  return store::read_brake_switch(config.shared_dir);
}

// So that the node knows of the switch when it next cannot read shared_dir.
void copy_brake_switch(const Config& config, const BrakeSwitch& setting) {
  or_log([&] {
    if (first_line(config.state_dir / "brake") != store::encode(setting))
      store::write_brake_switch(config.state_dir, setting);
  });
}

void publish(const Config& config, const Record& record) {
  if (record.stage == Stage::prolog && record.action == JobAction::ran && record.dropped.empty())
    store::JobLog(config).note_start(record);
  const store::Outbox outbox(config);
  const bool shares = !config.shared_dir.empty();
  // A gate reports none of the node checks that passed, but its record says that it ended.
  const bool says_enough = record.gated || record.stage == Stage::gate || record.stage == Stage::postmortem;
  if (shares && record.job != 0 && (!record.findings.empty() || says_enough))
    outbox.post([&](const fs::path& root) { store::JobRecords(root).write(record, false); });
  const std::int64_t now = std::time(nullptr);
  const auto tidy_shared_dir = [&] {
    store::JobRecords(config.shared_dir).prune(config.keep_reports, now);
    if (const auto setting = shared_brake_switch(config)) copy_brake_switch(config, *setting);
  };
  // Where no epilog runs, nothing else removes a job's folder. A job may run for longer than any age.
  store::JobRecords(config.run_dir).keep_newest(500);
  store::RunningJobs(config).prune();
  store::JobRecords(config.state_dir).prune(config.keep_reports, now);
  store::JobRecords(outbox.folder()).keep_newest(5000);
  if (shares) outbox.deliver(5s, tidy_shared_dir);
}

// Each on its own, since any of them may hang. A job that is about to be ended is in no hurry.
void hand_on(const Config& config, Record record, const std::optional<store::RunningJob>& job) {
  // A stage that spans a job has asked the nodes for theirs.
  if (!spans_job(record.stage))
    record.exposures = with_their_jobs(config, record.node, convicted_devices(record.findings, record.measurements));
  detach([&] { publish(config, record); }, record.action == JobAction::ran ? 0ms : 2000ms);
  if (record.job != 0 && !config.shared_dir.empty()) detach([&] { add_to_ledger(config, record, job); }, 0ms);
  if (record.stage == Stage::prolog) note_in_service(config, record);
  const bool changed_node = record.resumed || record.repaired || record.remedy != Remedy::none;
  if (record.stage == Stage::gate || (record.findings.empty() && !changed_node)) return;
  // A retest's caller may ask about the node next.
  detach([&] { hand_to("history-writer", record); }, record.stage == Stage::retest ? 3000ms : 0ms);
  const NotifySettings& notify = config.notify;
  const bool listens = !notify.webhooks.empty() || !notify.command.empty() || !notify.on_drain.empty();
  const bool is_news =
      !record.told_before || changed_node || !record.drained.empty() || record.action != JobAction::ran;
  if (listens && is_news) detach([&] { hand_to("notify", record); }, 0ms);
}

}  // namespace

void save(const Config& config, const Record& record) {
  if (record.job == 0) return;
  if (record.stage == Stage::prolog) store::JobFolder(record.job, config.run_dir).save(record);
  const auto write = [&] {
    or_log([&] { store::JobRecords(config.state_dir).write(record, overall(record.findings) > Verdict::warn); });
  };
  // state_dir may have begun to hang since it was tried. Only where nothing is at stake is a fork saved.
  const bool by_slurmd = record.stage == Stage::prolog || record.stage == Stage::epilog;
  if (by_slurmd && overall(record.findings) <= Verdict::warn) {
    write();
  } else {
    detach(write, 2s);
  }
}

void keep(const Config& config, const Record& record) {
  save(config, record);
  const auto job = job_for_ledger(config, record);
  if (record.action == JobAction::ran && record.stage != Stage::retest) {
    // A healthy job waits for one fork, and not for all.
    detach([&] { hand_on(config, record, job); }, 0ms);
  } else {
    hand_on(config, record, job);
  }
}

BrakeSwitch fetch_brake_switch(const Config& config) {
  if (config.shared_dir.empty()) return {};
  const auto read_in_time = [](const auto& read) {
    const auto as_text = [&] {
      const std::optional<BrakeSwitch> setting = read();
      return setting ? store::encode(*setting) : "";
    };
    return store::decode_brake_switch(ask_detached(as_text, 2s).value_or(""));
  };
  if (const auto setting = read_in_time([&] { return shared_brake_switch(config); })) {
    detach([&] { copy_brake_switch(config, *setting); }, 0ms);
    return *setting;
  }
  return read_in_time([&] { return store::read_brake_switch(config.state_dir); }).value_or(BrakeSwitch());
}

}  // namespace sanity::engine
