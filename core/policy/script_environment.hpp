// The variables that a job's script gets from us: those of its restarts, and Slurm's own for a job that has shrunk.
#pragma once

#include <functional>

#include "base/spawn.hpp"
#include "core/blame/blame.hpp"
#include "core/policy/restart_log.hpp"

namespace sanity::inline core {

struct ScriptStart {
  int earlier_starts = 0;
  std::string reason;  // why we ended the try in which the script last ran, or else the last try; may be empty
  Names nodes;         // that the job has now; empty if it has all that it was given
};

ScriptStart script_start(const RestartLog& restart_log, int restart);

// How many GPUs of a type, or of any for "", the job has on these nodes.
using CountGpus = std::function<std::int64_t(const std::string& type, const Names& nodes)>;

// The new values of those among `given` that describe the job's size. Throws InputError if they contradict each other.
Environment for_fewer_nodes(const Environment& given, const Names& nodes, const CountGpus& count_gpus);

}  // namespace sanity::inline core
