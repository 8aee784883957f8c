#include "daemon/signs/py_spy.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/json.hpp"
#include "base/spawn.hpp"
#include "base/system_files.hpp"
#include "daemon/signs/frame_limits.hpp"

namespace sanity::daemon {
namespace {

#ifdef __aarch64__
constexpr unsigned own_architecture = AUDIT_ARCH_AARCH64;
#else
constexpr unsigned own_architecture = AUDIT_ARCH_X86_64;
#endif

// A process that root has seized may still run a set-user-ID program, which its tracer could then take over. Other
// ABIs, x32 among them, have other numbers for ptrace.
void forbid_ptrace() {
  constexpr unsigned first_x32_call = 0x40000000;
  auto rules = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own_architecture, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_x32_call, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  });
  const sock_fprog filter{static_cast<unsigned short>(rules.size()), rules.data()};
  checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "cannot forbid py-spy to trace");
}

std::string describe_python_frame(const Json& frame) {
  const Json& file = frame.value("short_filename", Json()).is_string() ? frame["short_filename"] : frame.at("filename");
  // The end of a path says most.
  std::string path = file.get<std::string>();
  if (path.size() > most_frame_bytes / 2) path.replace(0, path.size() - (most_frame_bytes / 2), "...");
  const std::string place = fmt::format(" ({}:{})", path, frame.at("line").get<int>());
  return printable(frame.at("name").get<std::string>(), most_frame_bytes - place.size()) + place;
}

}  // namespace

std::optional<fs::path> find_py_spy() {
  for (const std::string& folder : split(variable("PATH") + ":/usr/local/bin:/usr/bin", ":")) {
    fs::path program = fs::path(folder) / "py-spy";
    if (program.is_absolute() && access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

void become_py_spy(const fs::path& program, pid_t pid, const RankOwner& owner) {
  // Yama then lets a user read only a process that it already traces, which outlasts exec. A signal to the main thread
  // waits until py-spy has ended, so this is not done without need.
  const bool seized = owner.uid != getuid() && number_in("/proc/sys/kernel/yama/ptrace_scope") == 1 &&
                      ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) == 0;
  take_rights_of(owner);
  if (seized) forbid_ptrace();
  const std::array<char*, 1> no_variables{};
  execle(program.c_str(), "py-spy", "dump", "--nonblocking", "--json", "--pid", std::to_string(pid).c_str(), nullptr,
         no_variables.data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + program.string() + " as the job's user");
}

Lines python_frames_in(std::string_view output) {
  const Json threads = Json::parse(output);
  // Threads have names only once the program has imported `threading`. The oldest comes last.
  const auto named = std::ranges::find_if(threads, [](const Json& thread) {
    return thread.contains("thread_name") && thread["thread_name"] == "MainThread";
  });
  Lines frames;
  for (const Json& frame : (named != threads.end() ? *named : threads.at(threads.size() - 1)).at("frames")) {
    frames.push_back(describe_python_frame(frame));
  }
  return frames;
}

}  // namespace sanity::daemon
