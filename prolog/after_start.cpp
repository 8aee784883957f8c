// The stages that come after a job's script has started: a task's failure, the script's, and what the daemon asks for.
#include <syslog.h>
#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "base/process.hpp"
#include "core/config/slurm_conf.hpp"
#include "core/protocol/plugin.hpp"
#include "engine/mid_job.hpp"
#include "engine/node_failure.hpp"
#include "engine/postmortem.hpp"
#include "engine/silent_nodes.hpp"
#include "engine/stall.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "prolog/stages.hpp"
#include "slurm/client.hpp"
#include "store/folders.hpp"
#include "store/job_folder.hpp"

namespace sanity::prolog {
namespace {

// Without one, every job that the node ever had would seem to be running.
bool site_has_epilog() {
  const auto names_one = [](const ConfLine& line) { return !core::value_of(line, "epilog").value_or("").empty(); };
  return std::ranges::any_of(read_conf_lines(find_slurm_conf()), names_one);
}

}  // namespace

void have_followed(const Config& config, const engine::Restart& restart) {
  const auto follow = [&] {
    slurm::Client slurm(config);
    slurm.persist();
    engine::follow_restart(slurm, restart);
  };
  detach(follow, 0ms, restart.longest());
}

engine::FollowRestart follower(const Config& config) {
  return [&config](const engine::Restart& restart) { have_followed(config, restart); };
}

void tell_of_crash(const Config& config) {
  const store::RunningJobs running(config);
  auto interrupted = running.interrupted();
  if (interrupted.empty()) return;
  // Of the stages that start together after a boot, one tells.
  const FileLock turn(config.run_dir / "crash.lock", 1s);
  interrupted = running.interrupted();
  for (const store::RunningJob& job : interrupted) running.set_aside(job);
  const auto tell = [&] {
    slurm::Client slurm(config, true);
    if (site_has_epilog()) engine::report_own_crash(slurm, config, interrupted, follower(config));
  };
  detach(tell, 0ms);
}

int note_failed_task(std::uint32_t job, const std::optional<TaskFailure>& failure, int status) {
  const store::JobFolder folder(job);
  if (!folder.exists() && !is_own_failure(status)) return 0;
  folder.set(is_own_failure(status) ? store::Mark::task_failed : store::Mark::task_killed);
  if (failure) folder.note_failure(*failure);
  return 0;
}

int run_postmortem(std::uint32_t job, int status) {
  // slurmstepd waits for this, and heeds no scancel meanwhile.
  end_process_after(10s);
  const Config site = store::JobFolder(job).config();
  const auto here = store::RunningJobs(site).find(job);
  if (!here || !here->plan(site).gets_verdict()) return 0;
  setenv("SLURMD_NODENAME", here->node.c_str(), 1);
  const auto examine = [&] {
    const Config config = store::with_sound_state_dir(site);
    slurm::Client slurm(config);
    engine::examine_after_script(slurm, config, *here, status, follower(config), renew_patience);
  };
  const auto longest = site.limits.prolog_budget + enforcing_time;
  end_process_after(longest + 10s);
  // Where Slurm tracks a step's processes by their parents, our own requeue would end the work. And it drains a node
  // whose step outlasts a scancel by a minute, so the step ends if the controller has not vouched for the job of late.
  detach(examine, 40s, longest);
  return 0;
}

int run_look(const std::string& check, bool followed) {
  end_process_after(3 * enforcing_time);
  const Config config = store::with_sound_state_dir(load_site_config());
  tell_of_crash(config);
  slurm::Client slurm(config);
  return engine::look_for_daemon(slurm, config, {probes::own_node_name(), check, followed}, follower(config)) ? 0 : 1;
}

int run_inquiry(std::uint32_t job, const std::string& node, bool answers_again) {
  end_process_after(enforcing_time);
  const Config config = store::with_sound_state_dir(store::JobFolder(job).config());
  const auto here = store::RunningJobs(config).find(job);
  if (!here) return 0;
  slurm::Client slurm(config);
  if (!answers_again) return engine::look_into_silence(slurm, config, *here, node, follower(config)) ? halt_status : 0;
  engine::take_back_silence(slurm, config, *here);
  return 0;
}

int run_for_watch(std::uint32_t job) {
  end_process_after(enforcing_time);
  const auto message = parse_json<WatchMessage>(LineReader(Descriptor(dup(STDIN_FILENO))).next().value_or(""));
  const Config config = store::with_sound_state_dir(store::JobFolder(job).config());
  const auto here = store::RunningJobs(config).find(job);
  slurm::Client slurm(config);
  return static_cast<int>(here ? engine::deliver(slurm, config, *here, message) : Delivery::over);
}

}  // namespace sanity::prolog
