#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>
#include <system_error>
#include <utility>

#include <slurm/slurm.h>

#include "core/handover.hpp"
#include "core/request.hpp"
#include "spank/hooks.hpp"
#include "spank/stage.hpp"

namespace sanity {
namespace {

int warden_socket = -1;  // the owner's end

std::string job_variable(spank_t spank, const std::string& name) {
  std::array<char, max_option_bytes + 2> value{};
  return spank_getenv(spank, name.c_str(), value.data(), value.size()) == ESPANK_SUCCESS ? value.data() : "";
}

std::uint32_t item(spank_t spank, spank_item_t which) {
  std::uint32_t value = 0;
  spank_get_item(spank, which, &value);
  return value;
}

bool is_batch_step(spank_t spank) {
  return item(spank, S_JOB_STEPID) == SLURM_BATCH_SCRIPT;
}

// The option itself is lost under --export=NONE; this survives.
std::string request_of(spank_t spank) {
  return job_variable(spank, std::string("SLURM_SPANK_") + request_variable);
}

// Most jobs need none. slurmstepd sleeps 100 ms when it reaps a child that is no task, which would hold up a short job.
bool needs_warden(spank_t spank, const std::string& job) {
  if (!request_of(spank).empty()) return true;
  try {
    return !stage_exits_with(start_stage({"needed", job}, -1, false), not_needed_status);
  } catch (const std::system_error&) {
    return true;
  }
}

}  // namespace

void start_warden(spank_t spank) {
  const std::string job = std::to_string(item(spank, S_JOB_ID));
  const std::string appeal = job_variable(spank, appeal_variable);
  std::vector<std::string> arguments;
  if (is_batch_step(spank)) {
    if (!needs_warden(spank, job)) return;
    arguments = {"warden", job, request_of(spank)};
  } else if (!appeal.empty() && item(spank, S_JOB_TOTAL_TASK_COUNT) == 1) {
    arguments = {"appeal", job, appeal};
  } else {
    return;
  }

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  warden_socket = ends[0];
  try {
    start_stage(arguments, ends[1], false);
  } catch (const std::system_error& error) {
    slurm_info("sanity-check: %s", error.what());
  }
  close(ends[1]);
}

void gate_task(spank_t spank) {
  if (warden_socket < 0) return;
  if (!is_batch_step(spank)) {
    // The task is our own `stage plead`, and keeps the socket.
    dup2(fcntl(warden_socket, F_DUPFD_CLOEXEC, warden_fd + 1), warden_fd);
    return;
  }
  const std::string request = request_of(spank);
  try {
    const pid_t stage = start_stage(
        {"script", std::to_string(item(spank, S_JOB_ID)), request, job_variable(spank, "SLURM_RESTART_COUNT")},
        warden_socket, true);
    let_go_of_warden();
    // Returning a failure would end the job too, but with a complaint about the plugin.
    if (stage_halts(stage)) _exit(1);
  } catch (const std::system_error&) {
    if (!request.empty()) throw;
  }
}

void note_task_exit(spank_t spank) {
  static bool noted = false;
  const auto status = static_cast<int>(item(spank, S_TASK_EXIT_STATUS));
  // Cancellation, preemption and the time limit come as these signals.
  const bool ended_from_outside = WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGKILL);
  if (status == 0 || ended_from_outside || !job_variable(spank, own_step_variable).empty() ||
      std::exchange(noted, true))
    return;
  stage_halts(start_stage({"failed", std::to_string(item(spank, S_JOB_ID))}, -1, false));
}

// The warden learns that the job is gone when the last copy of this end closes.
void let_go_of_warden() {
  if (warden_socket >= 0) close(std::exchange(warden_socket, -1));
}

}  // namespace sanity
