#include "prolog/prolog.hpp"

#include <syslog.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include <fmt/format.h>

#include "base/cgroup.hpp"
#include "core/policy/claims.hpp"
#include "core/protocol/plugin.hpp"
#include "engine/drains.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/reuse.hpp"
#include "engine/node/runner.hpp"
#include "engine/node/sweep_lock.hpp"
#include "engine/other_work.hpp"
#include "slurm/gres.hpp"
#include "slurm/job_output.hpp"
#include "slurm/slurmd_environment.hpp"
#include "store/job_folder.hpp"
#include "store/state_dir.hpp"

namespace sanity::prolog {
namespace {

// The script of a job that a prolog ends never starts, so nothing else would write to its output.
void tell_owner(const slurm::Client& slurm, const Job& job, const Lines& lines) {
  const bool task = !job.array_task.empty();
  std::string pattern = variable("SLURM_JOB_STDOUT");
  if (pattern.empty()) pattern = task ? "slurm-%A_%a.out" : "slurm-%j.out";
  const std::string id = std::to_string(job.leader);
  const std::string user = variable("SLURM_JOB_USER");
  const auto name = slurm::expand_output_pattern(pattern, {{'A', job.array_id},
                                                           {'a', task ? job.array_task : "4294967294"},
                                                           {'j', id},
                                                           {'J', id},
                                                           {'N', job.nodes.empty() ? "" : job.nodes.front()},
                                                           {'n', "0"},
                                                           {'s', "batch"},
                                                           {'t', "0"},
                                                           {'u', user},
                                                           {'x', slurm.job_name(job)}});
  slurm::append_as_owner(std::filesystem::path(variable("SLURM_JOB_WORK_DIR")) / name, join(lines, "\n") + "\n", user,
                         slurm::slurmd_number("SLURM_JOB_UID"), slurm::slurmd_number("SLURM_JOB_GID"));
}

// The job must have left the running state before the prolog returns, or its script starts.
void end_failed_try(const Config& config, const Plan& plan, Record& record) {
  const slurm::Client slurm = slurm::patient_slurm(config);
  const Job job = slurm.job(record.job);
  engine::excuse_busy_nodes(record.findings, slurm, job, false);
  if (!fails(record.findings, plan)) return;
  const engine::Enforcement enforcement = engine::enforce(config, plan, record, job);
  // The record must outlive a prolog that is killed while it waits for the controller.
  engine::store(config, record);
  engine::end_try(config, enforcement.decision, job, record.restart);
  // Another node's prolog may have ended this try already, and said so.
  if (record.action == JobAction::ran || job.restart != record.restart) return;
  try {
    if (job.batch) tell_owner(slurm, job, enforcement.lines);
  } catch (const std::exception& error) {
    syslog(LOG_WARNING, "job %u: its owner was not told: %s", job.id, error.what());
  }
}

// No retest undoes a fault, so the prolog need not live to see its last check.
void refuse_on_fault(std::uint32_t job, Findings findings, const Plan& plan) {
  std::erase_if(findings, [](const Finding& finding) { return finding.verdict != Verdict::fault; });
  if (halts(findings, plan)) store::set_refusal(job, true);
}

// If Slurm cannot be told, the plugin still keeps the job's tasks off this node. A prolog that fails does more: slurmd
// has the job requeued and the node drained. That drain is Slurm's, so it is kept for a fault.
int act_on_failure(const Config& config, Plan plan, Record& record) {
  alarm(slurm::enforcing_seconds);
  store::set_refusal(record.job, halts(record.findings, plan));
  // Under RunInJob, the end of the job would end us too.
  try_to_leave_step();
  engine::store(config, record);
  const BrakeSwitch brake = engine::fetch_brake_switch(config);
  if (brake.on) plan.mode = Mode::observe;
  const Decision unaided = decide(record.findings, plan, {});
  store::set_refusal(record.job, unaided.action != JobAction::ran);
  const bool grave = overall(record.findings) == Verdict::fault && !unaided.drains.empty();
  if (grave) std::signal(SIGALRM, [](int) { _exit(halt_status); });

  int status = 0;
  try {
    end_failed_try(config, plan, record);
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "job %u failed its checks, and Slurm could not be told: %s", record.job, error.what());
    record.action = unaided.action == JobAction::ran ? JobAction::ran : JobAction::stopped;
    record.reason = unaided.reason;
    record.notes.push_back(fmt::format("Slurm could not be told: {}.", error.what()));
    if (!record.drained.empty() || (grave && engine::brake_allows(config, brake.released_at, record.node)))
      status = halt_status;
  }
  store::set_refusal(record.job, record.action != JobAction::ran);
  if (status == 0) std::signal(SIGALRM, SIG_DFL);
  return status;
}

}  // namespace

int run_prolog() {
  const auto start = Clock::now();
  const std::uint32_t job = slurm::slurmd_number("SLURM_JOB_ID");
  if (job >= first_unallocated_job) return 0;
  alarm(slurm::overrun_seconds);
  store::clear_job_folder(job);
  const Config config = store::with_sound_state_dir(load_site_config());
  alarm(static_cast<unsigned>(config.limits.prolog_budget.count()) + slurm::overrun_seconds);

  const char* restarts = "SLURM_JOB_RESTART_COUNT";
  Record record{.job = job,
                .restart = variable(restarts).empty() ? 0 : static_cast<int>(slurm::slurmd_number(restarts)),
                .node = variable("SLURMD_NODENAME"),
                .time = std::time(nullptr),
                .user = variable("SLURM_JOB_USER")};
  const Plan plan = make_plan(config, slurm::slurmd_request(), variable("SLURM_JOB_PARTITION"), record.restart);
  record.gated = plan.has_gate();
  if (record.gated) store::save_job_config(job, config);
  record.selection = slurm::select_job_gpus(variable("SLURM_JOB_GPUS"), variable("CUDA_VISIBLE_DEVICES"), record.node,
                                            slurm::gres_conf_path(), config.sysroot);

  engine::push_sweep_aside(config);
  const WaitLimit budget{.deadline = start + config.limits.prolog_budget};
  engine::Runner runner{config, record.node, Stage::prolog, record.selection, plan.settings, budget};
  runner.on_measured = [&](const Measurements& some) { refuse_on_fault(job, judge(some, config.thresholds), plan); };
  record.measurements = engine::measure_or_reuse(runner, plan);
  record.findings = judge(record.measurements, config.thresholds);
  // The owner's settings can make the checks overstay the budget.
  if (!plan.settings.empty()) mark_inconclusive_by_user(record.findings);
  record.seconds = seconds_since(start);

  const int status = fails(record.findings, plan) ? act_on_failure(config, plan, record) : 0;
  engine::keep(config, record);
  return status;
}

}  // namespace sanity::prolog
