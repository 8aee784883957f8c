// Starting and listing steps.
#include <algorithm>

#include <fmt/format.h>

#include "base/process.hpp"
#include "core/protocol/plugin.hpp"
#include "slurm/client.hpp"
#include "store/daemon_lock.hpp"

namespace sanity::slurm {

Arguments Client::inside(const Job& job) {
  Arguments arguments = {fmt::format("--jobid={}", job.leader), "--overlap"};
  if (const auto plus = job.address.find('+'); plus != std::string::npos)
    arguments.push_back("--het-group=" + job.address.substr(plus + 1));
  return arguments;
}

// By itself a step gets only a count of GPUs that was typed for the job.
Arguments Client::with_all_gpus(const Job& job) const {
  // squeue knows of them only where GPUs are accounted. A job's name could forge this line, to its owner's harm alone.
  const std::string details = commands_.call("scontrol", {"--details", "show", "job", job.address});
  const auto is_gpu = [](const std::string& gres) { return gres.starts_with("gpu:"); };
  Arguments arguments = inside(job);
  if (std::ranges::none_of(split(value_of(details, "JOB_GRES=", "\n"), ","), is_gpu)) return arguments;
  // Slurm does not count sockets for a step, and gives it whatever the job has on each node. A total (--gpus) would
  // be dealt out wrongly to an overlapping step, and a count for each node fails where the nodes differ.
  arguments.emplace_back("--gpus-per-socket=1");
  // A step that names any GRES inherits none.
  if (!job.other_gres.empty()) arguments.push_back("--gres=" + join(job.other_gres, ","));
  return arguments;
}

std::chrono::seconds Client::credential_lifetime() const {
  const std::string set = value_of(lower(commands_.call("scontrol", {"show", "config"})), "cred_expire=", " ,\n");
  // Slurm's default, which also replaces a value below 5.
  return std::chrono::seconds(number(set) < 5 ? 120 : number(set));
}

Launch Client::srun(Arguments arguments) const {
  arguments.insert(arguments.begin(), {"--job-name=sanity-check", "--chdir=/", "--cpu-bind=none", "--export=ALL"});
  Launch launch = commands_.launch("srun", std::move(arguments));
  launch.environment[own_step_variable] = "1";
  return launch;
}

bool Client::has_daemon() const {
  return store::daemon_runs(run_dir_);
}

std::vector<Row> Client::numbered_steps(const Job& job) const {
  auto steps = commands_.table("squeue", {"--steps", "--jobs=" + job.whole_address}, {"StepID", "Nodes"});
  std::erase_if(steps, [](const Row& step) {
    const std::string name = step.at("StepID").substr(step.at("StepID").find('.') + 1);
    return name == "batch" || name == "extern" || name == "interactive";
  });
  return steps;
}

std::unique_ptr<Step> Client::start_step(const Job& job, Placement placement, const std::string& mpi,
                                         const Arguments& command) {
  if (placement == Placement::by_daemons || placement == Placement::here) {
    Launch launch{command, inherit({"SLURM_CONF", "SLURM_CONF_SERVER"})};
    launch.environment["SLURMD_NODENAME"] = job.nodes.at(0);
    if (placement == Placement::here) return launch_step(std::move(launch));
    launch.lifetime = Lifetime::own_session;
    // A daemon runs only its own installation's programs.
    launch.arguments.front() = fs::path(command.front()).filename();
    launch.arguments.insert(launch.arguments.begin(), {own_program("launch"), job.hostlist});
    return launch_step(std::move(launch));
  }
  // Root's tasks keep slurmd's limits, such as that on locked memory, and not those of an administrator's shell.
  Arguments arguments = {"--no-allocate", "--propagate=NONE"};
  if (placement == Placement::in_job) {
    arguments = with_all_gpus(job);
    arguments.emplace_back("--ntasks-per-node=1");
  }
  arguments.insert(arguments.end(),
                   {"--nodelist=" + job.hostlist, fmt::format("--nodes={}", job.nodes.size()),
                    fmt::format("--ntasks={}", job.nodes.size()), "--input=all", "--kill-on-bad-exit=0", "--wait=0",
                    "--quiet", "--disable-status", "--mpi=" + mpi});
  arguments.insert(arguments.end(), command.begin(), command.end());
  return launch_step(srun(std::move(arguments)));
}

}  // namespace sanity::slurm
