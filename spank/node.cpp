#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include <slurm/slurm.h>

#include "core/config/request.hpp"
#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "core/protocol/plugin_variables.hpp"
#include "spank/hooks.hpp"
#include "spank/stage.hpp"

namespace sanity::spank {
namespace {

// The task's ends of its two sockets to root's side. slurmstepd keeps copies, so they are shut down and not just
// closed.
int channel_socket = -1;
int verdict_socket = -1;
// In memory that the task shares with slurmstepd. A script that we kept back needs no verdict.
bool* script_started = nullptr;

// The option itself is lost under --export=NONE; this survives.
std::string request_of(spank_t spank) {
  return job_variable(spank, std::string("SLURM_SPANK_") + request_variable);
}

// Most jobs need none. slurmstepd sleeps 100 ms when it reaps a child that is no task, which would hold up a short job.
bool needs_root_side(spank_t spank, const std::string& job) {
  if (!request_of(spank).empty()) return true;
  try {
    return !stage_exits_with(start_stage({"needed", job}), not_needed_status);
  } catch (const std::system_error&) {
    return true;
  }
}

// Root's side takes this for the end of the job.
void let_go_of_root_side() {
  shutdown(verdict_socket, SHUT_RDWR);
  shutdown(channel_socket, SHUT_RDWR);
}

// A job inherits them from the one that submitted it. `stage script` knows better, where it runs.
void reset_restart_variables(spank_t spank) {
  const std::string restarts = job_variable(spank, "SLURM_RESTART_COUNT");
  spank_setenv(spank, restart_count_variable, restarts.empty() ? "0" : restarts.c_str(), 1);
  spank_setenv(spank, restart_reason_variable, "", 1);
}

// It closes when the script is started.
int file_of_variables(spank_t spank) {
  Environment given;
  for (const char* name : script_variables) {
    if (const std::string value = job_variable(spank, name); !value.empty()) given[name] = value;
  }
  const int file = memfd_create("variables", MFD_CLOEXEC);
  write_variables(file, given);
  return file;
}

bool script_is_halted(spank_t spank) {
  const std::string request = request_of(spank);
  const int variables = file_of_variables(spank);
  try {
    const pid_t stage = start_stage(
        {"script", std::to_string(item(spank, S_JOB_ID)), request, job_variable(spank, "SLURM_RESTART_COUNT")},
        {.channel = channel_socket, .variables = variables, .output = true});
    if (stage_halts(stage)) return true;
    for (const auto& [name, value] : read_variables(variables)) spank_setenv(spank, name.c_str(), value.c_str(), 1);
  } catch (const std::system_error& error) {
    if (!request.empty()) std::fprintf(stderr, "sanity-check: %s\n", error.what());
  }
  // If that stage has crashed, root checks the nodes by itself.
  shutdown(channel_socket, SHUT_RDWR);
  if (!last_verdict_halts(verdict_socket)) return false;
  std::fputs("sanity-check: the checks failed, so the script does not start\n", stderr);
  return true;
}

// Our own steps are let through, so that root hears of the fault even if the prolog could not act on it.
bool is_refused(spank_t spank) {
  const std::uint32_t job = item(spank, S_JOB_ID);
  if (access((job_folder(job) / refusal_file).c_str(), F_OK) != 0) return false;
  if (!is_batch_step(spank) && !job_variable(spank, own_step_variable).empty()) return false;
  std::fprintf(stderr, "sanity-check: %s failed its checks, so no task starts there. See: sanity-check report %u\n",
               job_variable(spank, "SLURMD_NODENAME").c_str(), job);
  return true;
}

}  // namespace

std::uint32_t item(spank_t spank, spank_item_t which) {
  std::uint32_t value = 0;
  spank_get_item(spank, which, &value);
  return value;
}

bool is_batch_step(spank_t spank) {
  return item(spank, S_JOB_STEPID) == SLURM_BATCH_SCRIPT;
}

std::string job_variable(spank_t spank, const std::string& name) {
  // The kernel passes no longer variable to a program.
  constexpr int longest = 128 << 10;
  std::vector<char> value(longest);
  return spank_getenv(spank, name.c_str(), value.data(), longest) == ESPANK_SUCCESS ? value.data() : "";
}

void start_root_side(spank_t spank) {
  const std::string job = std::to_string(item(spank, S_JOB_ID));
  const std::string relayed = job_variable(spank, relay_variable);
  std::vector<std::string> arguments;
  if (is_batch_step(spank)) {
    void* shared = mmap(nullptr, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED) script_started = static_cast<bool*>(shared);
    if (!needs_root_side(spank, job)) return;
    arguments = {"warden", job, request_of(spank)};
  } else if (!relayed.empty() && item(spank, S_JOB_TOTAL_TASK_COUNT) == 1) {
    arguments = {"appeal", job, relayed};
  } else {
    return;
  }

  const SocketPair channel;
  const SocketPair verdict;
  channel_socket = channel.ours;
  verdict_socket = verdict.ours;
  try {
    start_stage(arguments, {.channel = channel.theirs, .verdict = verdict.theirs});
  } catch (const std::system_error& error) {
    slurm_info("sanity-check: %s", error.what());
  }
  close(channel.theirs);
  close(verdict.theirs);
}

void gate_task(spank_t spank) {
  bool halted = false;
  if (is_batch_step(spank)) reset_restart_variables(spank);
  if (channel_socket >= 0 && is_batch_step(spank)) {
    halted = script_is_halted(spank);
    let_go_of_root_side();
  } else if (channel_socket >= 0) {
    // The task is our own `stage plead`, and keeps the sockets.
    dup2(channel_socket, root_side_fd);
    dup2(verdict_socket, verdict_fd);
  }
  // Returning a failure would end the job too, but with a complaint about the plugin.
  if (halted || is_refused(spank)) _exit(1);
  if (script_started != nullptr) *script_started = true;
}

void note_task_exit(spank_t spank) {
  // Of this step on this node: the first task that was killed, and the first that failed by itself.
  static std::set<bool> noted;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  let_go_of_root_side();
  const std::uint32_t status = item(spank, S_TASK_EXIT_STATUS);
  const std::uint32_t step = item(spank, S_JOB_STEPID);
  if (status == 0 || step == SLURM_EXTERN_CONT || !job_variable(spank, own_step_variable).empty()) return;
  if (!noted.insert(is_own_failure(static_cast<int>(status))).second) return;
  const std::string job = std::to_string(item(spank, S_JOB_ID));
  std::vector<std::string> arguments = {"failed", job, std::to_string(status)};
  if (step < SLURM_MAX_NORMAL_STEP_ID) {
    arguments.insert(arguments.end(), {std::to_string(step), std::to_string(item(spank, S_TASK_GLOBAL_ID)),
                                       std::to_string(now / std::chrono::milliseconds(1))});
  }
  stage_exits_with(start_stage(arguments), 0);
  // Until this returns, the job keeps its nodes, and Slurm still takes changes to it.
  if (is_batch_step(spank) && script_started != nullptr && *script_started)
    stage_exits_with(start_stage({"postmortem", job, std::to_string(status)}), 0);
}

}  // namespace sanity::spank
