#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace sanity::inline base {

using Arguments = std::vector<std::string>;

using Environment = std::map<std::string, std::string>;

// Empty if the variable is not set.
std::string variable(const char* name);
// Those of our own variables whose names are given, whole or as a prefix that ends in '*'.
Environment inherit(const std::vector<std::string_view>& names);

// One of the installation's programs, found relative to the running one.
std::filesystem::path own_program(std::string_view name);

struct Launch {
  std::vector<std::string> arguments;  // the first is the program's path
  Environment environment;
  std::map<int, int> descriptors;  // the child's number, and ours. It has no others, but /dev/null for 0, 1 and 2.
  // The terminal's signals do not reach it, and our death sends it SIGHUP and not SIGKILL, so that it can tidy up.
  bool own_session = false;
};

// A child that cannot outlive us. One that is stuck in a driver may never end, so no wait for it is unbounded.
class Process {
 public:
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The wait status, if it has ended by then.
  std::optional<int> wait_for(std::chrono::milliseconds limit);
  // For a detached process, which its alarm ends.
  void wait();
  bool is_stopped() const;
  void signal(int number) const;

 private:
  pid_t pid_;
  std::optional<int> status_;
};

// "exited with status 127", "was ended by SIGSEGV"
std::string describe_status(int wait_status);

// Runs the work in a grandchild that holds none of our descriptors, for file systems that may hang. Gives it
// `patience` to finish, and then leaves it to itself. Root's is outside any step, which neither ends it nor waits for
// it.
void detach(const std::function<void()>& work, std::chrono::milliseconds patience);

// The first few thousand bytes of what detached work returns; nothing if it hangs, crashes or throws.
std::optional<std::string> ask_detached(const std::function<std::string()>& work, std::chrono::milliseconds limit);

// A wait that may be cut short from outside.
struct WaitLimit {
  Clock::time_point deadline = Clock::time_point::max();
  std::function<void()> tick = [] {};  // called several times a second; it may throw
};

// Measures silence only while we ourselves run, so that a suspended job or a paused machine is not taken for a hang.
class WakefulClock {
 public:
  Clock::duration now();

 private:
  Clock::time_point last_ = Clock::now();
  Clock::duration total_{};
};

}  // namespace sanity::inline base
