// The entry points of the program `stage`, which Slurm and the plugin start. Each returns its exit status.
#pragma once

#include "engine/job_context.hpp"
#include "engine/restart.hpp"

namespace sanity::prolog {

// Root, with the environment that slurmd gives a Prolog, an Epilog and a HealthCheckProgram.
int run_prolog();
int run_epilog();
int run_sweep();

// Leaves a detached process of root's to see a requeued job start again.
void have_followed(const Config& config, const engine::Restart& restart);

// In sbatch: returns halt_status if the site allows the request in none of these partitions; with none, in none at all.
int admit(const std::string& request, const std::string& partitions);

// Root, from slurmstepd. The first says whether a job that asked for nothing has a gate, or anything to be told.
int say_if_root_side_is_needed(std::uint32_t job);
int run_root_side(const engine::StageArguments& arguments);

// The user's side, which returns halt_status to keep the tasks from running: in the batch step before the script, in
// srun before its tasks, and as the task of the step that relays srun's findings to root.
int hold_script(const engine::StageArguments& arguments, int restart);
int hold_command(const engine::StageArguments& arguments);
int relay();

// A step must be launched before its credential expires. If an srun's checks take longer, its tasks are launched and
// wait on their nodes (spank/hold.cpp). These run as the job's owner. The first tells the plugin how long a credential
// lasts; the second lets the tasks go on, by a step that runs the third on each node.
int say_credential_lifetime();
int release_tasks(std::uint32_t job, const std::string& token);
int release_tasks_here(const std::string& token);

}  // namespace sanity::prolog
