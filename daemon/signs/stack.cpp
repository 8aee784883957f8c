// daemon-stack PID UID GID prints where a rank is, as a Stack. Whatever it cannot take is explained in `missing`.
#include <unistd.h>

#include <climits>
#include <csignal>

#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "daemon/signs/frame_limits.hpp"
#include "daemon/signs/native_stack.hpp"
#include "daemon/signs/py_spy.hpp"
#include "daemon/signs/threads.hpp"

namespace sanity::daemon {
namespace {

// Either may hang on the very file system or driver that the rank hangs on.
constexpr auto native_limit = 2500ms;
constexpr auto python_limit = 1800ms;
constexpr std::size_t most_output_bytes = 8 << 20;

struct PassResult {
  std::string output;
  std::string failure;  // empty if there was none
};

PassResult run_pass(const std::function<void()>& pass, std::chrono::milliseconds limit) {
  const auto work = [&] {
    try {
      pass();
      return 0;
    } catch (const std::exception& error) {
      write_all(STDERR_FILENO, error.what());
      return 1;
    }
  };
  Subprocess child({.lifetime = Lifetime::own_group, .work = work}, limit, true, most_output_bytes);
  const auto status = child.finish().status();
  if (!status) return {child.output(), fmt::format("not finished after {} ms", limit.count())};
  if (*status == 0) return {child.output()};
  return {child.output(), child.last_line().empty() ? describe_status(*status) : child.last_line()};
}

void read_native_pass(const PassResult& pass, Stack& stack) {
  // The last line that is whole holds all that came before.
  for (const std::string& line : split(pass.output, "\n")) {
    if (Json::accept(line)) stack = parse_json<Stack>(line);
  }
  if (!pass.failure.empty()) stack.missing.push_back("native stack: " + pass.failure);
}

void read_python_pass(const PassResult& pass, Stack& stack) {
  try {
    if (pass.failure.empty()) {
      stack.python = python_frames_in(pass.output);
    } else {
      stack.missing.push_back("Python stack: " + pass.failure);
    }
  } catch (const Json::exception&) {
    stack.missing.emplace_back("Python stack: py-spy printed no thread's frames");
  }
}

Stack take_stack(const Arguments& arguments) {
  if (arguments.size() != 3) throw InputError("usage: daemon-stack PID UID GID");
  const auto pid = static_cast<pid_t>(parse_integer(arguments[0], 1, INT_MAX));
  const fs::path folder = folder_of_process(pid);
  const RankOwner owner{static_cast<uid_t>(parse_integer(arguments[1], 0, UINT_MAX - 1)),
                        static_cast<gid_t>(parse_integer(arguments[2], 0, UINT_MAX - 1)), groups_of(folder)};
  if (!belongs_to(folder, owner.uid)) {
    const char state = state_of({pid, folder});
    if (state == 'Z' || state == 'X') throw std::runtime_error(fmt::format("process {} has ended", pid));
    throw std::runtime_error(fmt::format("process {} is not one that user {} may read", pid, owner.uid));
  }

  // One after the other, since a thread can have only one tracer.
  const auto tell = [](const Stack& so_far) { write_all(STDOUT_FILENO, dump(so_far) + "\n"); };
  const PassResult native = run_pass([&] { take_native_stack(pid, owner, tell); }, native_limit);
  const auto py_spy = find_py_spy();
  const PassResult python = py_spy ? run_pass([&] { become_py_spy(*py_spy, pid, owner); }, python_limit)
                                   : PassResult{.failure = "py-spy needs installing on this node"};

  // What they printed comes from the user's memory.
  take_rights_of(owner);
  Stack stack;
  read_native_pass(native, stack);
  read_python_pass(python, stack);
  return stack;
}

}  // namespace
}  // namespace sanity::daemon

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): only for lack of memory
  using namespace sanity;
  std::signal(SIGCHLD, SIG_DFL);
  Stack stack;
  try {
    stack = sanity::daemon::take_stack({words + 1, words + count});
  } catch (const std::exception& error) {
    stack.missing.emplace_back(error.what());
  }
  for (Lines* lines : {&stack.python, &stack.native, &stack.kernel, &stack.missing})
    sanity::daemon::cut_to_limits(*lines);
  write_all(STDOUT_FILENO, dump(stack) + "\n");
}
