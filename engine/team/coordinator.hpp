#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "engine/team/channel.hpp"
#include "slurm/client.hpp"

namespace sanity::engine {

using Replies = std::map<std::string, Reply>;  // by node

// One srun with an agent on each of a job's nodes. For the gate it is a step of the job, under MPI if Slurm has that;
// for root's confirmation it runs outside the allocation, where the owner cannot reach it and drained nodes take part.
class Coordinator {
 public:
  Coordinator(const Config& config, const Job& job, Stage stage, WaitLimit limit);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  ~Coordinator();

  // One reply for every node. That of a node that is lost says so, as a checker error of each check. At the watch's
  // deadline the agents answer with what they have measured so far, and after it they measure nothing.
  Replies ask(Command command);

  bool is_out_of_time() const { return out_of_time_; }
  // These are known once it has been asked something. The first is empty if any agent has started.
  std::string why_not_started() const;
  bool has_mpi() const { return mpi_ != "none"; }

 private:
  void start();
  Replies gather(const Command& command);
  void hear(const std::string& line, Replies& replies);

  const Config& config_;
  std::vector<std::string> nodes_;
  Arguments placement_;
  Arguments agent_;
  std::string mpi_;
  WaitLimit limit_;
  std::optional<Channel> srun_;
  WakefulClock clock_;
  std::map<std::string, Clock::duration> awaited_;  // when each was last heard
  std::map<std::string, std::string> frames_;
  std::set<std::string> lost_;
  std::string complaint_;
  int serial_ = 0;
  bool started_ = false;  // some agent has been heard
  bool out_of_time_ = false;
};

Measurements measurements_in(const Replies& replies);

// Runs the collectives in teams that find each other over TCP, with no MPI.
RunTeams teams_over_tcp(Coordinator& coordinator, const std::vector<std::string>& checks, const Settings& settings);

}  // namespace sanity::engine
