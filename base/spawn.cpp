#include "base/spawn.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sys/wait.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/log.hpp"

namespace sanity::inline base {
namespace {

// Made beforehand, since a child that shares our memory may not allocate.
struct Prepared {
  std::vector<char*> arguments;
  std::vector<char*> variables;
  std::vector<int> descriptors;  // ours, by the child's number; -1 for /dev/null
  pid_t parent = getpid();
};

std::vector<char*> as_pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

// glibc has closefrom only from 2.34 on, and Linux has close_range only from 5.9 on.
void close_from(int first) {
  constexpr long close_range_call = 436;  // on every architecture, though older headers do not name it
  if (syscall(close_range_call, first, ~0U, 0) == 0) return;
  close(first);  // in case no number is free for the folder
  const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  alignas(dirent64) std::array<char, 4096> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      int number = -1;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), number);
      if (number >= first && number != folder) close(number);
      offset += entry->d_reclen;
    }
  }
  close(folder);
}

void keep_only(std::vector<int>& descriptors) {
  const int null = open("/dev/null", O_RDWR);
  const auto count = static_cast<int>(descriptors.size());
  // Out of the way first, since one's source may be another's target.
  for (int& source : descriptors) source = fcntl(source < 0 ? null : source, F_DUPFD, count);
  for (int number = 0; number < count; ++number) dup2(descriptors[number], number);
  close_from(count);
}

[[noreturn]] void become(const Launch& launch, Prepared& prepared, int& error) noexcept {
  const Lifetime lifetime = launch.lifetime;
  if (lifetime == Lifetime::own_group) setpgid(0, 0);
  if (lifetime == Lifetime::own_session || lifetime == Lifetime::survivor) setsid();
  if (lifetime < Lifetime::independent) {
    prctl(PR_SET_PDEATHSIG, lifetime == Lifetime::own_session ? SIGHUP : SIGKILL);
    if (getppid() != prepared.parent) _exit(127);
  }
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t blocked;
  lifetime == Lifetime::survivor ? sigfillset(&blocked) : sigemptyset(&blocked);
  sigdelset(&blocked, SIGCHLD);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  if (launch.work) disconnect_log();
  if (launch.folder < 0 || fchdir(launch.folder) == 0) {
    keep_only(prepared.descriptors);
    if (launch.work) _exit(launch.work());
    execve(launch.arguments.at(0).c_str(), prepared.arguments.data(), prepared.variables.data());
  }
  error = errno;
  if (!launch.without_fork) dprintf(STDERR_FILENO, "cannot run %s: %s\n", prepared.arguments[0], std::strerror(error));
  _exit(127);
}

pid_t start(const Launch& launch, Prepared& prepared, int& error) {
  // NOLINTNEXTLINE(*-unsafe-functions,*.vfork): become() makes system calls alone, and never returns
  const pid_t pid = launch.without_fork ? vfork() : fork();
  if (pid == 0) become(launch, prepared, error);  // NOLINT(*.Vfork)
  if (pid < 0) error = errno;
  return pid;
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

Environment inherit(const std::vector<std::string_view>& names) {
  Environment kept;
  for (char* const* entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    const auto name = text.substr(0, equals);
    const auto matches = [&](std::string_view wanted) {
      return wanted.ends_with('*') ? name.starts_with(wanted.substr(0, wanted.size() - 1)) : name == wanted;
    };
    if (equals != std::string_view::npos && std::ranges::any_of(names, matches)) {
      kept.emplace(name, text.substr(equals + 1));
    }
  }
  return kept;
}

Child spawn(const Launch& launch) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : launch.environment) variables.emplace_back(name).append("=").append(value);
  Prepared prepared{as_pointers(launch.arguments), as_pointers(variables), {-1, -1, -1}};
  for (const auto& [number, source] : launch.descriptors) {
    prepared.descriptors.resize(std::max(number + 1, 3), -1);
    prepared.descriptors[number] = source;
  }
  void* shared = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map memory");
  Child child{.error = {static_cast<int*>(shared), [](int* mapped) { munmap(mapped, sizeof(int)); }}};

  // None of our handlers may run in the child.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  child.pid = start(launch, prepared, *child.error);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  // Here too, so that the group exists whichever of us runs first.
  if (child.pid > 0 && launch.lifetime == Lifetime::own_group) setpgid(child.pid, child.pid);
  if (child.pid > 0 && (!launch.without_fork || *child.error == 0)) return child;
  if (child.pid > 0) waitpid(child.pid, nullptr, 0);
  throw std::system_error(*child.error, std::generic_category(),
                          launch.work ? "cannot fork" : "cannot run " + launch.arguments.at(0));
}

}  // namespace sanity::inline base
