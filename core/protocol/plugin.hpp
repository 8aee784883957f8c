// What the plugin and the programs that it starts agree on.
#pragma once

#include <sys/wait.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <string>

namespace sanity::inline core {

// The socket between root's side of the gate and the user's, in both of them.
constexpr int root_side_fd = 3;

// The socket on which a stage tells the plugin whether the held task may run; see core/protocol/plugin_sockets.hpp.
constexpr int verdict_fd = 4;

// The exit status of a stage that keeps a job from running.
constexpr int halt_status = 10;

// Of a wait status. Cancellation, preemption and the time limit come as SIGTERM or SIGKILL.
inline bool is_own_failure(int status) {
  const bool from_outside = WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGKILL);
  return status != 0 && !from_outside;
}

// A node's working files, which must be there even when state_dir is full or hangs.
constexpr const char* run_dir = "/run/sanity-check";

inline std::filesystem::path job_folder(std::uint32_t job, const std::filesystem::path& root = run_dir) {
  return root / "jobs" / std::to_string(job);
}

// While a job's folder has this file, none of the job's tasks starts on the node.
constexpr const char* refusal_file = "refused";

// The prolog leaves this in the folder of a job that is watched, and the plugin then has its tasks load our library.
constexpr const char* watched_file = "watched";
// The plugin adds this on the batch host of such a job.
constexpr const char* batch_host_file = "batch-host";

// The answer of `stage needed` when a job has neither a gate nor anything to be told. Any other starts root's side.
constexpr int not_needed_status = 12;

// Root's `srun --no-allocate`, which our own confirmation uses, makes up job ids from here on.
constexpr std::uint32_t first_unallocated_job = 0xffff0000;

// Set in the steps that we launch ourselves, so that they are not checked in their turn.
constexpr const char* own_step_variable = "SANITY_CHECK_OWN_STEP";

// Set in the step through which an srun's gate reaches root. It holds 1 for a check in the middle of a job or else 0,
// and then the request.
constexpr const char* relay_variable = "SANITY_CHECK_APPEAL";

// Set in a step that was launched before its checks had ended. It names the socket at which the tasks wait.
// srun passes on a name that begins like this even under --export=NONE.
constexpr const char* hold_variable = "SLURM_SANITY_CHECK_HOLD";

}  // namespace sanity::inline core
