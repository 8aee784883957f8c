// How a script's variables pass between the plugin and `stage script`. The plugin links nothing of the stage's, so this
// is a header alone.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/spawn.hpp"
#include "base/text.hpp"

namespace sanity::inline core {

// A file in memory, with a line of NAME=VALUE for each. It comes with those of the job's variables
// that are listed here, and the stage replaces them with those that the script is to have.
constexpr int variables_fd = 5;
inline constexpr std::array script_variables = {
    "SLURM_JOB_NODELIST", "SLURM_NODELIST",       "SLURM_JOB_NUM_NODES",     "SLURM_NNODES", "SLURM_NTASKS",
    "SLURM_NPROCS",       "SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE", "SLURM_GPUS",   "SLURM_HET_SIZE"};

// For the script: how often it has started before, and why it starts again.
constexpr const char* restart_count_variable = "SANITY_CHECK_RESTART_COUNT";
constexpr const char* restart_reason_variable = "SANITY_CHECK_RESTART_REASON";

inline Environment read_variables(int file) {
  struct stat status{};
  std::string text(fstat(file, &status) == 0 ? status.st_size : 0, ' ');
  if (pread(file, text.data(), text.size(), 0) < 0) return {};
  Environment variables;
  set_variables(variables, split(text, "\n"));
  return variables;
}

inline bool write_variables(int file, const Environment& variables) {
  std::string text;
  for (const auto& [name, value] : variables) text.append(name).append("=").append(value).append("\n");
  return ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == std::ssize(text);
}

}  // namespace sanity::inline core
