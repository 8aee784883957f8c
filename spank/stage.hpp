// Starts the program `stage` from the plugin, and waits for it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace sanity::spank {

// The plugin is PREFIX/lib/slurm/sanity-check.so. Throws std::system_error.
std::filesystem::path installation_prefix();

// One end for the plugin and one for a stage. Both close on exec. Throws std::system_error.
struct SocketPair {
  SocketPair();

  int ours = -1;
  int theirs = -1;
};

struct StageFiles {
  int channel = -1;    // becomes its root_side_fd
  int verdict = -1;    // becomes its verdict_fd
  int variables = -1;  // becomes its variables_fd
  bool output = false;
};

// Starts the installation's `stage` program with default signals and few of the caller's variables.
// Throws std::system_error.
pid_t start_stage(std::vector<std::string> arguments, const StageFiles& given = {});

// Waits for it, and says whether it exited with that status.
bool stage_exits_with(pid_t stage, int expected);

// Waits for it. A deliberate halt counts, and so does the end of the job; a crash by itself never stops one.
bool stage_halts(pid_t stage);

}  // namespace sanity::spank
