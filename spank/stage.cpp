#include "spank/stage.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "core/protocol/plugin.hpp"

namespace sanity::spank {
namespace {

std::string stage_path() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&stage_halts), &plugin);
  const auto prefix = std::filesystem::canonical(plugin.dli_fname).parent_path().parent_path().parent_path();
  return prefix / SANITY_LIBEXEC / "stage";
}

std::vector<char*> as_pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

int wait_for(pid_t stage) {
  int status = 0;
  while (waitpid(stage, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

SocketPair::SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  // Above the numbers that they get in a stage, so that passing on one never overwrites another.
  ours = fcntl(ends[0], F_DUPFD_CLOEXEC, verdict_fd + 1);
  theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, verdict_fd + 1);
  for (const int end : ends) close(end);
}

pid_t start_stage(std::vector<std::string> arguments, const StageFiles& given) {
  arguments.insert(arguments.begin(), stage_path());
  // In slurmstepd these are slurmd's own: the job's variables reach only the task, at its exec.
  std::vector<std::string> variables;
  for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER", "HOME", "USER"}) {
    if (const char* value = std::getenv(name)) variables.push_back(std::string(name) + "=" + value);
  }
  auto argument_list = as_pointers(arguments);
  auto variable_list = as_pointers(variables);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const auto pass = [&](int source, int number) {
    if (source >= 0) {
      posix_spawn_file_actions_adddup2(&files, source, number);
    } else {
      posix_spawn_file_actions_addopen(&files, number, "/dev/null", O_RDWR, 0);
    }
  };
  pass(given.channel, root_side_fd);
  pass(given.verdict, verdict_fd);
  posix_spawn_file_actions_addclosefrom_np(&files, verdict_fd + 1);
  for (int fd = 0; fd <= (given.output ? STDIN_FILENO : STDERR_FILENO); ++fd) pass(-1, fd);

  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t stage = 0;
  const int error =
      posix_spawn(&stage, argument_list[0], &files, &attributes, argument_list.data(), variable_list.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + arguments.front());
  return stage;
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
    std::fprintf(stderr, "sanity-check: the checker was ended by signal %d\n", WTERMSIG(status));
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == halt_status;
}

}  // namespace sanity::spank
