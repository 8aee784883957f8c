#include "base/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <system_error>
#include <thread>

#include <fmt/format.h>

#include "base/cgroup.hpp"

namespace sanity::inline base {
namespace {

using namespace std::chrono_literals;

std::vector<char*> as_pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// In a child: leaves it with exactly these descriptors.
void keep_only(std::map<int, int> descriptors) {
  const int null = open("/dev/null", O_RDWR);
  const int count = std::max(3, descriptors.empty() ? 0 : descriptors.rbegin()->first + 1);
  for (int number = 0; number < count; ++number) descriptors.emplace(number, null);
  // Out of the way first, since one's source may be another's target.
  for (auto& [number, source] : descriptors) source = fcntl(source, F_DUPFD, count);
  for (const auto& [number, source] : descriptors) dup2(source, number);
  closefrom(count);
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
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

std::filesystem::path own_program(std::string_view name) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return (folder.filename() == "bin" ? folder.parent_path() / SANITY_LIBEXEC : folder) / name;
}

Process::Process(const Launch& launch) {
  std::vector<std::string> arguments = launch.arguments;
  std::vector<std::string> variables;
  variables.reserve(launch.environment.size());
  for (const auto& [name, value] : launch.environment) variables.push_back(fmt::format("{}={}", name, value));

  const pid_t parent = getpid();
  pid_ = checked(fork(), "cannot start " + arguments.front());
  if (pid_ > 0) return;
  if (launch.own_session) setsid();
  reset_signals();
  prctl(PR_SET_PDEATHSIG, launch.own_session ? SIGHUP : SIGKILL);
  if (getppid() != parent) _exit(127);
  keep_only(launch.descriptors);
  execve(arguments.front().c_str(), as_pointers(arguments).data(), as_pointers(variables).data());
  write_all(STDERR_FILENO, fmt::format("cannot run {}: {}\n", arguments.front(), std::strerror(errno)));
  _exit(127);
}

Process::~Process() {
  signal(SIGKILL);
  wait_for(1s);
}

std::optional<int> Process::wait_for(std::chrono::milliseconds limit) {
  const auto deadline = Clock::now() + limit;
  for (int status = 0; !status_; std::this_thread::sleep_for(500us)) {
    if (waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    if (status_ || Clock::now() >= deadline) break;
  }
  return status_;
}

void Process::wait() {
  if (int status = 0; !status_ && waitpid(pid_, &status, 0) == pid_) status_ = status;
}

bool Process::is_stopped() const {
  siginfo_t info{};
  return !status_ && waitid(P_PID, pid_, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid_;
}

void Process::signal(int number) const {
  if (!status_) kill(pid_, number);
}

std::string describe_status(int wait_status) {
  if (WIFEXITED(wait_status)) return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
}

void detach(const std::function<void()>& work, std::chrono::milliseconds patience) {
  Pipe done;
  const pid_t child = checked(fork(), "cannot fork");
  if (child == 0) {
    // slurmd kills the prolog's process group, and waits for its output to end.
    setsid();
    try_to_leave_step();
    if (fork() != 0) _exit(0);
    closelog();
    reset_signals();
    keep_only({{3, done.write_end.get()}});
    std::signal(SIGPIPE, SIG_IGN);
    alarm(600);
    try {
      work();
    } catch (const std::exception& error) {
      syslog(LOG_WARNING, "%s", error.what());
    }
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  done.write_end.close();
  await_input({done.read_end.get()}, patience);
}

std::optional<std::string> ask_detached(const std::function<std::string()>& work, std::chrono::milliseconds limit) {
  struct Answer {
    std::array<char, 1 << 14> text;
    std::atomic<bool> given;
  };
  // A detached process keeps no descriptor of ours, but it does keep shared memory.
  void* memory = mmap(nullptr, sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map memory");
  const auto unmap = [](Answer* mapped) { munmap(mapped, sizeof(Answer)); };
  const std::unique_ptr<Answer, decltype(unmap)> answer(new (memory) Answer(), unmap);
  detach(
      [&] {
        alarm(static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(limit).count()) + 1);
        work().copy(answer->text.data(), answer->text.size() - 1);
        answer->given = true;
      },
      limit);
  if (!answer->given) return std::nullopt;
  return answer->text.data();
}

Clock::duration WakefulClock::now() {
  const auto now = Clock::now();
  return total_ += std::min<Clock::duration>(now - std::exchange(last_, now), 1s);
}

}  // namespace sanity::inline base
