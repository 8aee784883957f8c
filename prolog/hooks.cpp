// The Prolog, the Epilog and the HealthCheckProgram: they read what slurmd tells them, and bound their own time.
#include <syslog.h>

#include <thread>

#include "base/log.hpp"
#include "core/config/hostlist.hpp"
#include "core/policy/scripts.hpp"
#include "engine/around_job.hpp"
#include "engine/enforce.hpp"
#include "engine/job_context.hpp"
#include "engine/job_end.hpp"
#include "engine/keep.hpp"
#include "engine/node/runner.hpp"
#include "engine/node_failure.hpp"
#include "engine/sweep.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "prolog/stages.hpp"
#include "slurm/client.hpp"
#include "slurm/gres.hpp"
#include "slurm/job_output.hpp"
#include "store/folders.hpp"
#include "store/job_folder.hpp"
#include "store/job_log.hpp"

namespace sanity::prolog {
namespace {

// How long a hook may overrun limits.prolog_budget while it measures, or take to read the configuration.
constexpr auto overrun = 15s;

// Throws InputError if the variable is not set: 0 would be root's uid.
std::uint32_t slurmd_number(const char* name) {
  const std::string text = variable(name);
  if (text.empty()) throw InputError(std::string("slurmd has not set ") + name + ".");
  return static_cast<std::uint32_t>(parse_integer(text, 0, std::numeric_limits<std::uint32_t>::max()));
}

Request slurmd_request() {
  return engine::request_or_none(variable(("SPANK_" + std::string(request_variable)).c_str()));
}

std::string slurmd_hostlist() {
  // Slurm 22.05 has only the second.
  const std::string nodes = variable("SLURM_JOB_NODELIST");
  return nodes.empty() ? variable("SLURM_NODELIST") : nodes;
}

Names slurmd_nodes() {
  return expand_hostlist(slurmd_hostlist());
}

int slurmd_job_status() {
  return static_cast<int>(slurm::number(variable("SLURM_JOB_EXIT_CODE")));
}

// Slurm empties it when it launches the script, which is after all the prologs.
void keep_last_output(const Config& config, const Record& record, bool requested) {
  const Names nodes = record.restart > 0 ? slurmd_nodes() : Names();
  if (nodes.empty() || nodes.front() != record.node) return;
  const auto keep = [&] {
    const slurm::Client slurm(config);
    const Job job = slurm.job(record.job);
    const int last = record.restart - 1;
    const RestartEntry* ended = job.restart_log.ended(last);
    if (job.id == job.leader && (ended != nullptr ? ended->script_ran() : requested))
      slurm::keep_output(slurm.output_of(job), last);
  };
  detach(keep, 5s);
}

// The node with the fault needs a moment to claim the healthy ones for the job, before Slurm gives them to another.
void linger_after_failure(const Plan& plan, Clock::time_point start) {
  if (plan.requeue_after_fault && plan.requeue_to_head && plan.hold_nodes_for > 0s &&
      is_own_failure(slurmd_job_status()) && slurmd_nodes().size() > 1)
    std::this_thread::sleep_until(start + 2s);
}

// Slurm gives the node to another job as soon as the epilog returns.
void leave_job(const Config& config, std::uint32_t job, bool ran, Clock::time_point start) {
  const store::RunningJobs running(config);
  const auto here = running.find(job);
  const auto left =
      config.limits.prolog_budget + enforcing_time - std::chrono::ceil<std::chrono::seconds>(Clock::now() - start);
  FileLock no_more_tests;
  if (here && ran) {
    const int status = slurmd_job_status();
    end_process_after(std::max(left, overrun));
    slurm::Client slurm(config);
    or_log([&] { engine::look_into_end(slurm, config, *here, status, follower(config)); });
    or_log([&] { no_more_tests = engine::await_postmortem(config, *here, status); });
  }
  // Slurm may only now have noticed that this node rebooted, and have requeued the job.
  if (const auto crashed = here ? std::nullopt : running.find_interrupted(job)) {
    slurm::Client slurm(config);
    or_log([&] { engine::keep_job_away(slurm, config, *crashed, {crashed->node}); });
  }
  if (ran) store::JobLog(config).note_end(job, std::time(nullptr));
  running.remove(job);
  store::JobFolder(job).retire();
}

bool fails_for_slurmd(const Config& config, const Plan& plan, Record& record) {
  end_process_after(enforcing_time);
  const auto end = Clock::now() + enforcing_time;
  const auto left = [&] { return std::max(1s, std::chrono::floor<std::chrono::seconds>(end - Clock::now())); };
  slurm::Client slurm(config);
  const bool must_fail = engine::act_before_job(slurm, config, plan, record,
                                                {[&] { end_process_after(left(), halt_status); }, follower(config)});
  if (!must_fail) end_process_after(left());
  return must_fail;
}

}  // namespace

int run_prolog() {
  const auto start = Clock::now();
  const std::uint32_t job = slurmd_number("SLURM_JOB_ID");
  if (job >= first_unallocated_job) return 0;
  end_process_after(overrun);
  const store::JobFolder folder(job);
  folder.begin();
  const Config config = store::with_sound_state_dir(load_site_config());
  end_process_after(config.limits.prolog_budget + overrun);

  const char* restarts = "SLURM_JOB_RESTART_COUNT";
  Record record{.job = job,
                .restart = variable(restarts).empty() ? 0 : static_cast<int>(slurmd_number(restarts)),
                .node = variable("SLURMD_NODENAME"),
                .time = std::time(nullptr),
                .user = variable("SLURM_JOB_USER")};
  const Request request = slurmd_request();
  const Plan plan = make_plan(config, request, variable("SLURM_JOB_PARTITION"), record.restart);
  tell_of_crash(config);
  store::RunningJobs(config).add({job, record.restart, record.node, slurmd_hostlist(), variable("SLURM_JOB_PARTITION"),
                                  record.user, slurm::number(variable("SLURM_JOB_UID")), encode_request(request)});
  keep_last_output(config, record, !request.checks.empty() || plan.watch != Watch::off);
  record.gated = plan.has_gate();
  if (record.gated) folder.save(config);
  record.selection = slurm::select_job_gpus(variable("SLURM_JOB_GPUS"), variable("CUDA_VISIBLE_DEVICES"), record.node,
                                            slurm::gres_conf_path(), config.sysroot, config.slurm_bin_dir);
  // The site's policy is for the jobs that could use NCCL.
  if (plan.watch != Watch::off && (request.watch || is_gpu(record.selection.kind))) folder.set(store::Mark::watched);
  engine::check_before_job(config, plan, start + config.limits.prolog_budget, record);
  record.seconds = seconds_since(start);
  const bool must_fail = fails(record.findings, plan) && fails_for_slurmd(config, plan, record);
  engine::keep(config, record);
  return must_fail ? halt_status : 0;
}

int run_epilog() {
  const auto start = Clock::now();
  const std::uint32_t job = slurmd_number("SLURM_JOB_ID");
  if (job >= first_unallocated_job) return 0;
  end_process_after(overrun);
  const store::JobFolder folder(job);
  const Config config = store::with_sound_state_dir(folder.config());
  end_process_after(config.limits.prolog_budget + overrun);
  tell_of_crash(config);
  const auto prolog = engine::prolog_to_follow(config, job);
  auto record = prolog ? engine::check_after_job(config, *prolog) : std::nullopt;
  if (prolog && folder.has(store::Mark::straggled))
    or_log([&] { engine::retest_straggler(config, *prolog, start + config.limits.prolog_budget, record); });
  const auto plan = [&] {
    return make_plan(config, slurmd_request(), variable("SLURM_JOB_PARTITION"), record->restart);
  };
  if (record) record->told_before = folder.has(store::Mark::reviewed);
  try {
    if (record && is_failure(overall(record->findings))) {
      end_process_after(enforcing_time);
      slurm::Client slurm(config);
      if (const auto restart = engine::enforce_after_job(slurm, config, plan(), *record, slurmd_nodes()))
        have_followed(config, *restart);
    }
  } catch (const slurm::Error& error) {
    // The next job's prolog finds the same.
    syslog(LOG_ERR, "job %u left a fault behind, and Slurm could not be told: %s", job, error.what());
  }
  if (record) engine::keep(config, *record);
  const bool reviewed = folder.has(store::Mark::reviewed);
  leave_job(config, job, prolog && prolog->action == JobAction::ran, start);
  if (record && record->action == JobAction::ran && !reviewed) linger_after_failure(plan(), start);
  return 0;
}

int run_sweep(bool for_daemon) {
  // Slurm kills the program after 60 s.
  constexpr auto longest = 57s;
  end_process_after(longest);
  const auto deadline = Clock::now() + 45s;
  const Config config = store::with_sound_state_dir(load_site_config());
  const std::string node = probes::own_node_name();
  tell_of_crash(config);
  const auto sweep_until = [&](Clock::time_point end) {
    slurm::Client slurm(config);
    (for_daemon ? engine::sweep_quietly : engine::sweep)(
        slurm, config, node, end,
        [&](const std::vector<std::string>& checks, const Settings& seeds, const WaitLimit& limit) {
          return engine::measure_with_retest(
              {config, node, Stage::sweep, probes::all_devices(config.sysroot), seeds, limit}, checks);
        });
  };
  // Scripts with the default timeout fit in. With a longer one the sweep goes on by itself once we can wait no more.
  if (const auto more = time_for_scripts(config, node, Stage::sweep); more > 10s) {
    detach([&] { sweep_until(deadline + more); }, std::chrono::ceil<std::chrono::seconds>(deadline - Clock::now()),
           longest + more);
  } else {
    sweep_until(deadline);
  }
  return 0;
}

}  // namespace sanity::prolog
