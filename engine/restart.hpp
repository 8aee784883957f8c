// Brings a job that we requeue back within seconds, on the healthy nodes that it had. docs/design.md tells the steps.
#pragma once

#include <thread>

#include "base/clock.hpp"
#include "core/policy/decision.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

struct Restart {
  Job job;    // as it was in the try that has ended
  Names had;  // the nodes of all its components
  Decision decision;
  std::size_t most_nodes = 0;  // that it asked for
  // The job has shrunk, and Slurm may take no change to it until its nodes have cleaned up. Its restart is noted and
  // prepared then.
  bool unnoted = false;

  // For the process that follows it. The Epilogs may take minutes, and so may a controller that is away.
  std::chrono::seconds longest() const { return decision.hold_for + std::chrono::minutes(15); }
};

// Enters the try in the job's AdminComment. If that fails, a requeue becomes a stop.
void note_in_restart_log(slurm::Scheduler& slurm, Job& job, int restart, Decision& decision);

// Just before the requeue: keeps other jobs from starting on the job's nodes. Several nodes may do so at once. The one
// that is first gets the Restart, and must have it followed.
std::optional<Restart> begin_restart(slurm::Scheduler& slurm, const Decision& decision, const Job& job);

// Just after it. Slurm changes these only for a job that waits.
void prepare_restart(slurm::Scheduler& slurm, const Decision& decision, const Job& job);

struct Timer {
  std::function<Clock::time_point()> now = Clock::now;
  std::function<void(Clock::duration)> sleep = [](Clock::duration length) { std::this_thread::sleep_for(length); };
};

// Lets the job start as soon as that is safe, holds its nodes until it has, and tells its owner what it waits for.
// If this process dies, the reservations end by themselves within a minute, and the job starts by Slurm's own timer.
void follow_restart(slurm::Scheduler& slurm, const Restart& restart, const Timer& timer = {});

}  // namespace sanity::engine
