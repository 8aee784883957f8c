// The entry points of the program `stage`, which Slurm and the plugin start. Each returns its exit status.
#pragma once

#include "engine/job_context.hpp"
#include "engine/verdict.hpp"

namespace sanity::prolog {

// Root, with the environment that slurmd gives a Prolog, an Epilog and a HealthCheckProgram.
int run_prolog();
int run_epilog();
int run_sweep(bool for_daemon);

// Root, from slurmstepd, when a task has failed with that wait status. The second is for the batch script, and returns
// when the job has its verdict.
int note_failed_task(std::uint32_t job, const std::optional<TaskFailure>& failure, int status);
int run_postmortem(std::uint32_t job, int status);

// Root, from sanity-checkd. The first returns 1 if it is to be repeated. The second is about another of the job's
// nodes, and returns halt_status if that is dead.
int run_look(const std::string& check, bool followed);
int run_inquiry(std::uint32_t job, const std::string& node, bool answers_again);

// Root, from daemon-gather, with a WatchMessage as its input. It returns a Delivery.
int run_for_watch(std::uint32_t job);

// If this node has died under jobs since it last looked, leaves a detached process to say so.
void tell_of_crash(const Config& config);

// Leaves a detached process of root's to see a requeued job start again.
void have_followed(const Config& config, const engine::Restart& restart);
engine::FollowRestart follower(const Config& config);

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
