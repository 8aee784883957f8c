#include "engine/around_job.hpp"

#include <syslog.h>

#include "base/cgroup.hpp"
#include "base/log.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/seeds.hpp"
#include "core/policy/suspects.hpp"
#include "engine/drains.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/passive.hpp"
#include "engine/node/reuse.hpp"
#include "engine/node/sweep_lock.hpp"
#include "engine/other_work.hpp"
#include "engine/spares.hpp"
#include "store/job_folder.hpp"
#include "store/job_records.hpp"

namespace sanity::engine {
namespace {

bool kept_job_off(const Record& prolog) {
  return prolog.action != JobAction::ran || !prolog.dropped.empty();
}

// Whether enough are left is for root's side to say, which hears of all the nodes.
bool leaves_it_to_spares(const slurm::Scheduler& slurm, const Plan& plan, const Record& record, const Job& job) {
  const bool this_try = job.is_running() && job.restart == record.restart;
  bool shrinks = false;
  if (this_try && plan.usable_spares > 0 && can_have_spares(job, plan) && record.node != job.batch_host &&
      halts(record.findings, plan))
    or_log([&] { shrinks = slurm.can_shrink(job); });
  return shrinks;
}

// The job must have left the running state before the prolog returns, or its script starts.
void end_failed_try(slurm::Scheduler& slurm, const Config& config, const Plan& plan, Record& record,
                    const PrologHooks& hooks) {
  slurm.persist();
  const Job job = slurm.job(record.job);
  excuse_busy_nodes(record.findings, slurm, job, false);
  if (!fails(record.findings, plan)) return;
  if (leaves_it_to_spares(slurm, plan, record, job)) {
    record.dropped = {record.node};
    enforce_on_spares(slurm, config, plan, record, job);
    return;
  }
  const Enforcement enforcement = enforce(slurm, config, plan, record, job);
  // The record must outlive a prolog that is killed while it waits for the controller.
  save(config, record);
  if (const auto restart = end_try(slurm, enforcement.decision, job, record.restart))
    or_log([&] { hooks.follow(*restart); });
  // Another node's prolog may have ended this try already, and said so.
  if (record.action == JobAction::ran || job.restart != record.restart) return;
  try {
    if (job.batch) slurm.tell_owner(job, enforcement.lines);
  } catch (const std::exception& error) {
    syslog(LOG_WARNING, "job %u: its owner was not told: %s", job.id, error.what());
  }
}

Record record_after(const Config& config, const Record& prolog, Stage stage) {
  return {.job = prolog.job,
          .restart = prolog.restart,
          .stage = stage,
          .node = prolog.node,
          .time = std::time(nullptr),
          .user = prolog.user,
          .job_failed = store::JobFolder(prolog.job, config.run_dir).has_failed_task(config)};
}

}  // namespace

void check_before_job(const Config& config, const Plan& plan, Clock::time_point deadline, Record& record) {
  push_sweep_aside(config);
  Runner runner{config, record.node, Stage::prolog, record.selection, plan.settings, {deadline}};
  runner.seed = seed_of_try(record.job, record.restart);
  runner.only_required_scripts = plan.only_required_scripts;
  // No retest undoes a fault, so the prolog need not live to see its last check.
  runner.on_measured = [&](const Measurements& some) {
    Findings faults = judge(some, config.thresholds);
    std::erase_if(faults, [](const Finding& finding) { return finding.verdict != Verdict::fault; });
    if (halts(faults, plan)) store::JobFolder(record.job, config.run_dir).set_refusal(true);
  };
  record.measurements = measure_or_reuse(runner, plan);
  record.findings = judge(record.measurements, config.thresholds);
  // The owner's settings can make the checks overstay the budget.
  if (!plan.settings.empty()) mark_inconclusive_by_user(record.findings);
}

bool act_before_job(slurm::Scheduler& slurm, const Config& config, Plan plan, Record& record,
                    const PrologHooks& hooks) {
  const store::JobFolder folder(record.job, config.run_dir);
  folder.set_refusal(halts(record.findings, plan));
  // Under RunInJob, the end of the job would end us too.
  try_to_leave_step();
  save(config, record);
  const BrakeSwitch brake = fetch_brake_switch(config);
  if (brake.on) plan.mode = Mode::observe;
  const Decision unaided = decide(record.findings, plan, {});
  folder.set_refusal(unaided.action != JobAction::ran);
  const bool fault = overall(record.findings) == Verdict::fault && !unaided.drains.empty();
  if (fault) hooks.on_fault();
  bool must_fail = false;
  try {
    end_failed_try(slurm, config, plan, record, hooks);
  } catch (const std::exception& error) {
    stop_without_slurm(plan, record, error);
    must_fail = !record.drained.empty() || (fault && brake_allows(config, brake.released_at, record.node));
  }
  folder.set_refusal(kept_job_off(record));
  return must_fail;
}

std::optional<Record> prolog_to_follow(const Config& config, std::uint32_t job) {
  if (auto saved = store::JobFolder(job, config.run_dir).prolog_record()) return saved;
  // A job that release 0.1.0 started has no such folder.
  auto records = store::JobRecords(config.state_dir).read_job(job).records;
  std::erase_if(records, [](const Record& r) { return r.stage != Stage::prolog && r.stage != Stage::epilog; });
  const auto last =
      std::ranges::max_element(records, {}, [](const Record& r) { return std::pair(r.restart, r.stage); });
  if (last == records.end() || last->stage != Stage::prolog) return std::nullopt;
  return *last;
}

std::optional<Record> check_after_job(const Config& config, const Record& prolog, Stage stage,
                                      const std::string& only) {
  const auto start = Clock::now();
  std::vector<std::string> checks;
  for (const Measurement& earlier : prolog.measurements) {
    // A fault that ended the try has been acted on. What its other checks made the driver log has not.
    const bool known = kept_job_off(prolog) && is_failure(overall(judge({earlier}, config.thresholds)));
    if (find_check(earlier.check).kind == CheckKind::passive && earlier.outcome == Outcome::verified && !known &&
        (only.empty() || only == earlier.check))
      checks.push_back(earlier.check);
  }
  if (checks.empty()) return std::nullopt;
  Record record = record_after(config, prolog, stage);
  record.measurements = look({config, record.node, stage, prolog.selection, {}, {}, prolog.measurements}, checks);
  record.findings = judge(record.measurements, config.thresholds);
  record.seconds = seconds_since(start);
  return record;
}

void retest_straggler(const Config& config, const Record& prolog, Clock::time_point deadline,
                      std::optional<Record>& epilog) {
  const auto start = Clock::now();
  if (epilog && is_failure(overall(epilog->findings))) return;
  const FileLock devices = store::JobFolder(prolog.job, config.run_dir).lock_devices(1s);
  // A postmortem is testing them.
  if (!devices.held()) return;
  const Names checks = is_gpu(prolog.selection.kind) ? Names{"gemm", "pcie", "nvlink"} : Names{"gemm"};
  Measurements measured =
      measure_with_retest({config, prolog.node, Stage::epilog, prolog.selection, {}, {deadline}}, checks);
  if (!epilog) epilog = record_after(config, prolog, Stage::epilog);
  std::ranges::move(measured, std::back_inserter(epilog->measurements));
  epilog->findings = judge(epilog->measurements, config.thresholds);
  // Another job's load can slow a CPU or a link, and a user can make a straggler at will.
  for (Finding& finding : epilog->findings) {
    if (finding.verdict == Verdict::slow && load_can_cause(finding)) make_suspect(finding);
  }
  epilog->suspects = suspects_after(epilog->findings, {}, {prolog.node});
  epilog->seconds += seconds_since(start);
  epilog->notes.push_back("A rank on " + prolog.node + " kept the others waiting, so its devices were tested again.");
}

}  // namespace sanity::engine
