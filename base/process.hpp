// Children that we wait for, and work that is left to itself because it may hang.
#pragma once

#include <chrono>
#include <optional>

#include "base/descriptor.hpp"
#include "base/spawn.hpp"

namespace sanity::inline base {

// One of the installation's programs, found relative to the running one.
fs::path own_program(std::string_view name);
// The library through which a worker uses MPI. An installation need not have it.
fs::path mpi_bridge();

// A child that is killed with this object. One that is stuck in a driver may never end, so no wait for it is unbounded.
class Process {
 public:
  explicit Process(const Launch& launch)
      : child_(spawn(launch)), leads_group_(launch.lifetime == Lifetime::own_group) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The wait status, if it has ended by then.
  std::optional<int> wait_for(std::chrono::milliseconds limit);
  bool is_stopped() const;
  void signal(int number) const;
  // Why its program could not be run, or 0.
  int start_error() const { return *child_.error; }

 private:
  Child child_;
  bool leads_group_;
  std::optional<int> status_;
};

// "exited with status 1", "was ended by signal 11 (Segmentation fault)"
std::string describe_status(int status);

// Runs the work in a grandchild that holds none of our descriptors, for file systems that may hang. Gives it
// `patience` to finish, and then leaves it to itself for its `lifetime`. Root's is outside any step, which neither ends
// it nor waits for it.
void detach(const std::function<void()>& work, std::chrono::milliseconds patience,
            std::chrono::seconds lifetime = std::chrono::minutes(10));
// For the work of `detach` alone: the patience of whoever waits for it begins again.
void renew_patience();
// What detached work returns; nothing if it hangs, crashes or throws.
std::optional<std::string> ask_detached(const std::function<std::string()>& work, std::chrono::milliseconds limit);

// Ends this whole process after so long, unless it is called again: with that exit status, or else by SIGALRM. It is
// for a program's entry point and for detached work, and never for code that a service may run.
void end_process_after(std::chrono::seconds limit, std::optional<int> status = {});

}  // namespace sanity::inline base
