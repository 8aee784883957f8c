// The user whose job proves the installation, and running commands as that user.
#pragma once

#include <string>

#include "slurm/commands.hpp"

namespace sanity::doctor {

// Thrown by a wait that SIGINT, SIGTERM or SIGHUP has cut short.
struct ProofInterrupted {};

// While it lives, those signals are only noted. One that is ignored, as under nohup, stays so.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  static void throw_if_signalled();

 private:
  std::map<int, void (*)(int)> earlier_;
};

struct CommandResult {
  bool succeeded = false;
  std::string output;  // with its errors
};

class Submitter {
 public:
  // An empty name is the caller. Throws InputError.
  Submitter(const fs::path& slurm_bin_dir, const std::string& user);

  const std::string& name() const { return name_; }
  const fs::path& home() const { return home_; }
  const slurm::Commands& commands() const { return commands_; }

  // Root never opens a file that the user could have replaced with a link. sbatch's own --uid is deprecated.
  Arguments as_user(const Arguments& command) const;
  // One of Slurm's commands, or a program by its path. These throw ProofInterrupted.
  CommandResult run(const std::string& program, const Arguments& arguments, std::chrono::seconds limit = 45s) const;
  static CommandResult finish(Launch launch, std::chrono::seconds limit);

 private:
  slurm::Commands commands_;
  std::string name_;
  fs::path home_;
  Arguments switch_user_;
};

}  // namespace sanity::doctor
