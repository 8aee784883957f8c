#pragma once

#include <map>
#include <set>
#include <string>

#include "prolog/dialogue.hpp"
#include "prolog/slurm.hpp"

namespace sanity {

// The deadline of a crew's Watch has passed.
struct OutOfTime {};

using Replies = std::map<std::string, Reply>;  // by node

// One srun with an agent on each of a job's nodes. For the gate it is an MPI step of the job; for root's confirmation
// it runs outside the allocation, where the owner cannot reach it and drained nodes take part.
class Crew {
 public:
  Crew(const Config& config, const Job& job, Stage stage, Watch watch);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  // One reply for every node. That of a node that is lost says so, as a checker error of each check.
  Replies ask(Command command);

 private:
  void hear(const std::string& line, Replies& replies);

  std::vector<std::string> nodes_;
  std::chrono::seconds patience_;
  Watch watch_;
  Dialogue srun_;
  WakefulClock clock_;
  std::map<std::string, Clock::duration> awaited_;  // when each was last heard
  std::map<std::string, std::string> pieces_;
  std::set<std::string> lost_;
  std::string complaint_;
  int serial_ = 0;
};

Measurements measurements_in(const Replies& replies);

}  // namespace sanity
