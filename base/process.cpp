#include "base/process.hpp"

#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include <fmt/format.h>

#include "base/cgroup.hpp"

namespace sanity::inline base {
namespace {

constexpr int answer_fd = 3;

std::optional<std::string> run_detached(const std::function<std::string()>& work, std::chrono::milliseconds patience,
                                        std::chrono::seconds lifetime) {
  const auto in_grandchild = [&] {
    // slurmd kills the prolog's process group, and waits for its output to end.
    setsid();
    try_to_leave_step();
    if (fork() != 0) return 0;
    std::signal(SIGPIPE, SIG_IGN);
    end_process_after(lifetime);
    try {
      write_all(answer_fd, work() + '\0');
    } catch (const std::exception& error) {
      syslog(LOG_WARNING, "%s", error.what());
    }
    return 0;
  };
  Pipe answer;
  const Child child = spawn(
      {.descriptors = {{answer_fd, answer.write_end.get()}}, .lifetime = Lifetime::independent, .work = in_grandchild});
  waitpid(child.pid, nullptr, 0);
  answer.write_end.close();
  std::string text;
  for (auto deadline = Clock::now() + patience; answer.read_end.get() >= 0 && Clock::now() < deadline;) {
    if (!await_input({answer.read_end.get()}, std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now())))
      continue;
    read_some(answer.read_end, text);
    deadline = Clock::now() + patience;
  }
  return text.ends_with('\0') ? std::optional(text.substr(0, text.size() - 1)) : std::nullopt;
}

}  // namespace

fs::path own_program(std::string_view name) {
  const auto folder = fs::read_symlink("/proc/self/exe").parent_path();
  return (folder.filename() == "bin" ? folder.parent_path() / SANITY_LIBEXEC : folder) / name;
}

fs::path mpi_bridge() {
  return (own_program("../..") / SANITY_LIB / "libsanity-mpi-1.so").lexically_normal();
}

Process::~Process() {
  signal(SIGKILL);
  wait_for(leads_group_ ? 0s : 1s);
}

std::optional<int> Process::wait_for(std::chrono::milliseconds limit) {
  const auto start = Clock::now();
  for (siginfo_t info{}; !status_; std::this_thread::sleep_for(Clock::now() - start < 100ms ? 500us : 5000us)) {
    if (waitid(P_PID, child_.pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == child_.pid) {
      // Before the leader is reaped, while the group's id cannot be anyone else's.
      if (leads_group_) signal(SIGKILL);
      waitpid(child_.pid, &status_.emplace(), 0);
    }
    if (status_ || Clock::now() - start >= limit) break;
  }
  return status_;
}

bool Process::is_stopped() const {
  siginfo_t info{};
  return !status_ && waitid(P_PID, child_.pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == child_.pid;
}

void Process::signal(int number) const {
  if (!status_) kill(leads_group_ ? -child_.pid : child_.pid, number);
}

std::string describe_status(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

void detach(const std::function<void()>& work, std::chrono::milliseconds patience, std::chrono::seconds lifetime) {
  run_detached([&] { return work(), ""; }, patience, lifetime);
}

void renew_patience() {
  write_all(answer_fd, " ");
}

std::optional<std::string> ask_detached(const std::function<std::string()>& work, std::chrono::milliseconds limit) {
  return run_detached(work, limit, std::chrono::ceil<std::chrono::seconds>(limit) + 1s);
}

void end_process_after(std::chrono::seconds limit, std::optional<int> status) {
  static volatile std::sig_atomic_t exit_status = 0;
  exit_status = status.value_or(0);
  std::signal(SIGALRM, status ? +[](int) { _exit(exit_status); } : SIG_DFL);
  alarm(static_cast<unsigned>(limit.count()));
}

}  // namespace sanity::inline base
