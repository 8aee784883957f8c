// A command that runs to its end or to a deadline, and whose output is kept.
#pragma once

#include <list>

#include "base/process.hpp"

namespace sanity::inline base {

class Subprocess {
 public:
  // Its errors are mixed into its output, unless they are `apart`. Of each, the last `kept_bytes` are kept.
  Subprocess(Launch launch, std::chrono::milliseconds limit, bool apart = false, std::size_t kept_bytes = 1 << 30);

  // At its deadline it gets SIGTERM, and so long to tidy up before it is killed.
  void allow_to_stop(std::chrono::milliseconds grace) { grace_ = grace; }
  // Brings the deadline forward to now.
  void cut_short();

  // Each waits for the end or the deadline. The second calls `tick` about once a second meanwhile.
  Subprocess& finish();
  static void finish(std::list<Subprocess>& all, const std::function<void()>& tick);

  // As from waitpid; nothing if the deadline came first.
  std::optional<int> status() const { return status_; }
  int start_error() const { return process_.start_error(); }
  const std::string& output() const { return output_text_; }
  // The last line with anything in it, of its errors if those are apart.
  std::string last_line() const;

 private:
  // False once it is over.
  bool advance();

  Clock::time_point deadline_;
  bool apart_;
  std::size_t kept_bytes_;
  Pipe output_;
  Pipe errors_;
  Process process_;
  std::string output_text_;
  std::string error_text_;
  std::optional<int> status_;
  std::chrono::milliseconds grace_{};
  bool stopping_ = false;
  bool over_ = false;
};

}  // namespace sanity::inline base
