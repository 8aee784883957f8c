#include "base/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace sanity::inline base {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::size_t kept_bytes = 4096;

[[noreturn]] void run_child(const std::function<int()>& work, int output, int report) {
  constexpr int report_fd = 3;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A child that is stuck in the kernel must not hold open what the supervisor reads.
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup3(report, report_fd, O_CLOEXEC);
  closefrom(report_fd + 1);
  const int error = work();
  _exit(write(report_fd, &error, sizeof error) > 0 ? 0 : 127);
}

}  // namespace

Subprocess::Subprocess(const std::function<int()>& work, std::chrono::milliseconds limit)
    : deadline_(Clock::now() + limit) {
  std::array output{-1, -1};
  std::array report{-1, -1};
  const bool piped = pipe2(output.data(), O_CLOEXEC) == 0 && pipe2(report.data(), O_CLOEXEC | O_NONBLOCK) == 0;
  const pid_t child = piped ? fork() : -1;
  if (child == 0) run_child(work, output[1], report[1]);
  if (child < 0) {
    error_ = errno;
  } else {
    pid_ = child;
    setpgid(child, child);  // here too, so that the group exists whichever of us runs first
  }
  close(output[1]);
  close(report[1]);
  output_ = output[0];
  report_ = report[0];
  fcntl(output_, F_SETFL, O_NONBLOCK);
}

Subprocess::~Subprocess() {
  if (pid_ > 0) kill(-pid_, SIGKILL);
  close(output_);
  close(report_);
}

void Subprocess::finish(std::list<Subprocess>& subprocesses, const std::function<void()>& tick) {
  for (auto next_tick = Clock::now();;) {
    std::vector<pollfd> running;
    for (Subprocess& subprocess : subprocesses) {
      subprocess.advance();
      if (subprocess.pid_ > 0) running.push_back({.fd = subprocess.output_, .events = POLLIN});
    }
    if (running.empty()) return;
    if (Clock::now() >= next_tick) {
      tick();
      next_tick = Clock::now() + 1s;
    }
    // The end of the output is no sign of an exit: a script may close it, or leave it to a child of its own.
    poll(running.data(), running.size(), 2);
  }
}

std::string Subprocess::last_line() const {
  const auto lines = split(tail_, "\r\n");
  return lines.empty() ? "" : lines.back();
}

void Subprocess::advance() {
  if (pid_ == 0) return;
  const bool late = Clock::now() >= deadline_;
  siginfo_t info{};
  const bool ended = waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid_;
  take_output();
  if (!ended && !late) return;
  // Before the leader is reaped, while the group's id cannot be anyone else's.
  kill(-pid_, SIGKILL);
  if (ended) {
    waitpid(pid_, &status_.emplace(), 0);
    if (read(report_, &error_, sizeof error_) <= 0) error_ = 0;
  }
  pid_ = 0;
}

// One pipeful at a time, so that a script that never stops writing still meets its deadline.
void Subprocess::take_output() {
  std::array<char, 1 << 16> block;
  const ssize_t count = read(output_, block.data(), block.size());
  if (count == 0) close(std::exchange(output_, -1));
  if (count > 0) tail_.append(block.data(), count);
  if (tail_.size() > kept_bytes) tail_.erase(0, tail_.size() - kept_bytes);
}

}  // namespace sanity::inline base
