#include "engine/mid_job.hpp"

#include <thread>

#include "base/log.hpp"
#include "base/system_files.hpp"
#include "engine/around_job.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/passive.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "store/job_folder.hpp"
#include "store/node_memory.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {
namespace {

using RunningJobs = std::vector<store::RunningJob>;

constexpr const char* only_told = " in service";

// The daemon watches for no more than the prolog would find.
bool is_wanted(const Config& config, const RunningJobs& jobs, const std::string& check) {
  const auto has_it = [&](const Plan& plan) { return std::ranges::count(plan.node_checks, check) > 0; };
  const auto in_partition = [&](const std::string& name) { return has_it(make_plan(config, {}, name, 0)); };
  return in_partition("") || std::ranges::any_of(config.partitions, in_partition, &Partition::name) ||
         std::ranges::any_of(jobs, [&](const store::RunningJob& job) { return has_it(job.plan(config)); });
}

// A port that is down may be retraining, and a driver under load may only be slow. Returns whether any was left out.
bool leave_out_unsettled(Measurements& measurements) {
  std::size_t count = std::erase_if(measurements, [](const Measurement& one) { return one.outcome == Outcome::hung; });
  for (Measurement& measurement : measurements)
    count += std::erase_if(measurement.symptoms, [](const Symptom& s) { return s.settles && is_failure(s.verdict); });
  return count > 0;
}

std::optional<Record> prolog_of_running(const Config& config, const store::RunningJob& job) {
  return store::JobFolder(job.id, config.run_dir).prolog_record();
}

Measurements measure_whole_node(const Config& config, const RunningJobs& jobs, const DaemonLook& order,
                                const WaitLimit& limit = {}) {
  Runner runner{config, order.node, Stage::daemon, probes::all_devices(config.sysroot), {}, limit};
  runner.followed = order.followed;
  if (!jobs.empty() && order.check == "kernel-log") {
    runner.at_prolog = prolog_of_running(config, jobs.back()).value_or(Record()).measurements;
    std::erase_if(runner.at_prolog, [](const Measurement& earlier) { return earlier.check != "gpu"; });
  }
  return look(runner, {order.check});
}

FileLock take_turn_to_look(const Config& config, const std::string& check, std::chrono::seconds patience) {
  return {config.run_dir / (check + ".lock"), patience};
}

class Look {
 public:
  Look(slurm::Scheduler& slurm, const Config& config, const DaemonLook& order, const FollowRestart& follow)
      : slurm_(slurm), config_(config), order_(order), follow_(follow) {}

  bool run() {
    if (!is_wanted(config_, jobs_, order_.check)) return true;
    Measurements seen = measure_whole_node(config_, jobs_, order_);
    if (!leave_out_unsettled(seen) && is_conclusive(seen)) return act(seen, true);
    act(seen, false);
    std::this_thread::sleep_for(config_.daemon.settle_time);
    jobs_ = store::RunningJobs(config_).all();
    settled_ = true;
    seen = measure_whole_node(config_, jobs_, order_);
    return act(seen, is_conclusive(seen));
  }

 private:
  bool is_conclusive(const Measurements& measurements) const {
    return std::ranges::count(judge(measurements, config_.thresholds), Verdict::inconclusive, &Finding::verdict) == 0;
  }

  // With `whole` findings, a device that has recovered is forgotten.
  bool act(const Measurements& measurements, bool whole) {
    Record record{
        .stage = Stage::daemon, .node = order_.node, .time = std::time(nullptr), .measurements = measurements};
    record.findings = judge(measurements, config_.thresholds);
    // A job's own processes and settings are none of the daemon's business.
    std::erase_if(record.findings, is_not_ready);
    Lines failing;
    for (const Finding& finding : record.findings) {
      if (is_failure(finding.verdict)) failing.push_back(boot_id(config_.sysroot) + "/" + finding.device);
    }
    const store::NodeMemory memory(config_);
    const Lines acted_on = memory.acted_on(order_.check);
    const auto was_drained = [&](const std::string& key) { return std::ranges::count(acted_on, key) > 0; };
    const auto was_told = [&](const std::string& key) { return was_drained(key) || was_drained(key + only_told); };
    if (!std::ranges::all_of(failing, was_drained) && !drain(record)) return false;
    const bool is_new = !std::ranges::all_of(failing, was_told) || !record.drained.empty();
    // The brake or observe mode has kept the node in service, so each later look tries again.
    for (std::string& key : failing) {
      if (!was_drained(key) && record.drained.empty() && !record.told_before) key += only_told;
    }
    // No later look will tell of a message that this one has read.
    const bool warns = failing.empty() && order_.check == "kernel-log" && overall(record.findings) == Verdict::warn;
    if (is_new || warns) keep(config_, record);
    for (const std::string& key : whole ? Lines() : acted_on) {
      if (std::ranges::count(failing, key) == 0) failing.push_back(key);
    }
    if (failing != acted_on) memory.set_acted_on(order_.check, failing);
    bool told = true;
    for (const store::RunningJob& job : is_failure(overall(record.findings)) ? jobs_ : RunningJobs())
      told = or_log([&] { tell_job(job, record); }) && told;
    return told;
  }

  bool drain(Record& record) {
    if (!jobs_.empty()) {
      record.job = jobs_.back().id;
      record.restart = jobs_.back().restart;
      record.user = jobs_.back().user;
    }
    bool taken = false;
    or_log([&] { taken = enforce_on_own_node(slurm_, config_, record); });
    return taken;
  }

  // The same check again, beside the job's own prolog, tells whether the fault is on what that job uses.
  void tell_job(const store::RunningJob& here, const Record& of_node) {
    const store::JobFolder folder(here.id, config_.run_dir);
    const auto prolog = prolog_of_running(config_, here);
    if (!prolog || folder.has(store::Mark::struck) || folder.has(store::Mark::reviewed)) return;
    auto record = check_after_job(config_, *prolog, Stage::daemon, order_.check);
    if (!record) return;
    if (!settled_) leave_out_unsettled(record->measurements);
    record->findings = judge(record->measurements, config_.thresholds);
    const auto struck = [](const Finding& f) { return is_hardware_cause(f) && is_failure(f.verdict); };
    if (std::ranges::none_of(record->findings, struck)) return;
    const Job job = slurm_.job(here.id);
    folder.set(store::Mark::struck);
    if (!job.is_running() || job.restart != here.restart) return;

    JobContext context{config_, job, here.plan(config_)};
    if (fetch_brake_switch(config_).on) context.plan.mode = Mode::observe;
    const Record whole = record_of(job, Stage::daemon);
    record->array = whole.array;
    record->task = whole.task;
    record->notes = of_node.notes;
    record->spared = of_node.spared;
    record->told_before = true;
    restart_or_warn(slurm_, context, *record, {.findings = record->findings}, follow_);
  }

  slurm::Scheduler& slurm_;
  const Config& config_;
  const DaemonLook& order_;
  const FollowRestart& follow_;
  RunningJobs jobs_ = store::RunningJobs(config_).all();
  bool settled_ = false;
};

}  // namespace

bool look_for_daemon(slurm::Scheduler& slurm, const Config& config, const DaemonLook& order,
                     const FollowRestart& follow) {
  // A look outlives the daemon that started it, and so can meet that of the next.
  const FileLock turn = take_turn_to_look(config, order.check, enforcing_time);
  return turn.held() && Look(slurm, config, order, follow).run();
}

Measurements look_as_daemon(const Config& config, const std::string& node, const WaitLimit& limit) {
  const RunningJobs jobs = store::RunningJobs(config).all();
  Measurements seen;
  for (const std::string check : {"gpu", "fabric", "kernel-log"}) {
    if (!is_wanted(config, jobs, check)) continue;
    const FileLock turn = take_turn_to_look(config, check, 5s);
    if (!turn.held()) throw std::runtime_error("the daemon is still looking at " + check);
    std::ranges::move(measure_whole_node(config, jobs, {node, check}, limit), std::back_inserter(seen));
  }
  return seen;
}

}  // namespace sanity::engine
