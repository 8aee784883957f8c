// An agent that the daemon runs for root on another host, as srun would.
#pragma once

#include "base/descriptor.hpp"
#include "base/process.hpp"

namespace sanity::daemon {

constexpr std::string_view ranks_program = "daemon-ranks";

// The program and its arguments. Even root can start nothing but an agent of ours. Throws InputError.
Arguments parse_task(std::string_view text);

class Task {
 public:
  // Throws std::system_error.
  explicit Task(Launch launch);

  // False if the task has left too much unread.
  bool write(std::string_view text);
  void end_input() { input_ends_ = true; }
  // Passes on what fits of the input, and returns output if there is any. It never waits.
  std::string exchange();

  int output_fd() const { return output_.read_end.get(); }
  bool has_unsent_input() const { return !unsent_.empty(); }
  bool has_ended() const { return output_fd() < 0; }

 private:
  Launch wired(Launch launch) const;

  Pipe input_;
  Pipe output_;
  Process process_;
  std::string unsent_;
  bool input_ends_ = false;
};

}  // namespace sanity::daemon
