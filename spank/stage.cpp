#include "spank/stage.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/spawn.hpp"
#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_variables.hpp"

namespace sanity::spank {
namespace {

int wait_for(pid_t stage) {
  int status = 0;
  while (waitpid(stage, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

std::filesystem::path installation_prefix() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&stage_halts), &plugin);
  return std::filesystem::canonical(plugin.dli_fname).parent_path().parent_path().parent_path();
}

SocketPair::SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  // Above the numbers that they get in our own task, so that passing on one never overwrites another.
  ours = fcntl(ends[0], F_DUPFD_CLOEXEC, verdict_fd + 1);
  theirs = ends[1];
  close(ends[0]);
}

pid_t start_stage(std::vector<std::string> arguments, const StageFiles& given) {
  arguments.insert(arguments.begin(), installation_prefix() / SANITY_LIBEXEC / "stage");
  // In slurmstepd these are slurmd's own: the job's variables reach only the task, at its exec.
  Launch launch{
      .arguments = std::move(arguments),
      .environment = inherit({"SLURM_CONF", "SLURM_CONF_SERVER", "HOME", "USER"}),
      .descriptors = {{root_side_fd, given.channel}, {verdict_fd, given.verdict}, {variables_fd, given.variables}},
      .lifetime = Lifetime::independent,
      .without_fork = true};
  if (given.output) launch.descriptors.insert({{STDOUT_FILENO, STDOUT_FILENO}, {STDERR_FILENO, STDERR_FILENO}});
  return spawn(launch).pid;
}

bool stage_exits_with(pid_t stage, int expected) {
  const int status = wait_for(stage);
  return WIFEXITED(status) && WEXITSTATUS(status) == expected;
}

bool stage_halts(pid_t stage) {
  const int status = wait_for(stage);
  if (WIFSIGNALED(status)) {
    // That is how Slurm cancels or requeues a job, and the task that waits here does not feel it.
    if (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGHUP) return true;
    // If it was Slurm's SIGKILL, ours is on its way.
    sleep(1);
    std::fprintf(stderr, "sanity-check: the checks were ended by signal %d\n", WTERMSIG(status));
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == halt_status;
}

}  // namespace sanity::spank
