#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace sanity {

// Starts the installation's `stage` program with default signals and few of the caller's variables. It gets the
// socket, if one is given, as warden_fd. Throws std::system_error.
pid_t start_stage(std::vector<std::string> arguments, int socket, bool with_output);

// Waits for it, and says whether it exited with that status.
bool stage_exits_with(pid_t stage, int expected);

// Waits for it. A deliberate halt counts, and so does the end of the job; a crash never stops one.
bool stage_halts(pid_t stage);

}  // namespace sanity
