#include "engine/job_end.hpp"

#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "engine/node_failure.hpp"
#include "engine/postmortem.hpp"
#include "store/job_folder.hpp"

namespace sanity::engine {
namespace {

// For the first node's epilog to begin, ask Slurm, and launch its agents.
constexpr auto time_to_arrive = 8s;

// SIGKILL may be the kernel's, for want of memory.
bool may_have_failed(int status) {
  return status != 0 && (!WIFSIGNALED(status) || WTERMSIG(status) != SIGTERM);
}

bool needs_no_verdict(const store::JobFolder& folder) {
  return folder.has(store::Mark::reviewed) || folder.is_refused();
}

// A node that Slurm takes from a job sees no more than its tasks being killed, and not even that if it has none.
bool has_reason_to_ask(const Plan& plan, const store::JobFolder& folder, const store::RunningJob& here, int status) {
  const Names nodes = here.nodes();
  if (needs_no_verdict(folder) || nodes.empty() || (here.node != nodes.front() && here.node != nodes.back()))
    return false;
  const bool killed = folder.has(store::Mark::task_killed);
  if (!plan.gets_verdict()) return killed && nodes.size() > 1;
  return killed || status != 0 || (here.node != nodes.front() && (plan.has_gate() || plan.watch != Watch::off));
}

}  // namespace

void look_into_end(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, int status,
                   const FollowRestart& follow) {
  const Plan plan = here.plan(config);
  if (!has_reason_to_ask(plan, store::JobFolder(here.id, config.run_dir), here, status)) return;
  Job job = slurm.job(here.id);
  const RestartLog& log = job.restart_log;
  const bool explained = log.ended(here.restart) != nullptr ||
                         (log.verdict.cause != JobCause::none && log.verdict_restart >= here.restart);
  // A spare that was given back has its epilog while the job runs.
  if (explained || (job.is_running() && job.restart == here.restart)) return;
  if (explain_end_by_slurm(slurm, config, here, job, follow)) return;
  job.keep_only(here.nodes());
  // A script that failed has been examined already. One that exited with 0 fails only if the kernel killed part of it.
  const bool failed = job.batch ? job.has_run_out_of_memory() : job.has_failed();
  if (plan.gets_verdict() && failed && here.node == job.nodes.front())
    examine_after_command(slurm, config, here, job, status);
}

FileLock await_postmortem(const Config& config, const store::RunningJob& here, int status) {
  const store::JobFolder folder(here.id, config.run_dir);
  if (!here.plan(config).gets_verdict() || !folder.exists()) return {};
  const Names nodes = here.nodes();
  const bool expected = may_have_failed(status) && nodes.size() > 1 && here.node != nodes.front();
  for (const auto end = Clock::now() + time_to_arrive; expected && !needs_no_verdict(folder) && Clock::now() < end;)
    std::this_thread::sleep_for(20ms);
  return folder.lock_devices(config.limits.prolog_budget + config.limits.controller_wait);
}

}  // namespace sanity::engine
