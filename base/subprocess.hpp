#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <list>
#include <optional>
#include <string>

namespace sanity::inline base {

// Work that may hang, in a process group of its own with a deadline. Nothing ever waits for it to die.
class Subprocess {
 public:
  // `work` runs in the child, and either becomes another program or returns an errno, 0 for none.
  Subprocess(const std::function<int()>& work, std::chrono::milliseconds limit);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  // Runs them all to their ends or deadlines, and calls `tick` about once a second meanwhile.
  static void finish(std::list<Subprocess>& subprocesses, const std::function<void()>& tick);

  // As from waitpid; nothing if the deadline came first.
  std::optional<int> status() const { return status_; }
  // What `work` returned, or why there was no process for it.
  int error() const { return error_; }
  // The last line with anything in it, of standard output and error together.
  std::string last_line() const;

 private:
  void advance();
  void take_output();

  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = 0;  // 0 once it is over
  int output_ = -1;
  int report_ = -1;
  std::optional<int> status_;
  int error_ = 0;
  std::string tail_;
};

}  // namespace sanity::inline base
