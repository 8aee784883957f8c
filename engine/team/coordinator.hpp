// Gives commands to one agent on each of some nodes, and gathers their replies. The gate, root's confirmation, retests,
// certify and doctor all use it.
#pragma once

#include <deque>

#include "base/clock.hpp"
#include "core/protocol/messages.hpp"
#include "engine/seeds.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

using Replies = std::map<std::string, Reply>;  // by node

struct CoordinatorOptions {
  std::chrono::seconds patience{};  // with an agent that is silent
  WaitLimit limit;
  // For a step that may wait in Slurm's queue: silence counts from the first answer, and so much later for the others.
  std::optional<std::chrono::seconds> first_answers_within;
  // These hear at once of a line that is no agent's, of a worker's live line, of a reply, and of a node that is lost.
  std::function<void(const std::string& line)> on_chatter = [](const auto&) {};
  std::function<void(const std::string& node, const std::string& line)> on_live = [](const auto&, const auto&) {};
  std::function<void(const Reply&)> on_reply = [](const auto&) {};
  std::function<void(const std::string& node)> on_silent = [](const auto&) {};
};

class Coordinator {
 public:
  Coordinator(std::unique_ptr<slurm::Step> step, Names nodes, CoordinatorOptions options);
  // With the agents of a stage. The gate's are a step of the job, under MPI if Slurm has that; root's run outside it,
  // started by the nodes' daemons if all of them answer, and otherwise by srun.
  Coordinator(slurm::Scheduler& slurm, const Config& config, const Job& job, Stage stage, WaitLimit limit,
              bool use_daemons = true);
  ~Coordinator();

  // All of its commands carry one seed, so that the nodes can vote. It is a fresh one until this is called.
  void use_seed(Seed seed) { seed_ = seed; }

  // One reply for every node. That of a node that is lost says so, as a checker error of each check. At the limit's
  // deadline the agents answer with what they have measured so far, and after it they measure nothing.
  Replies ask(Command command);
  bool is_out_of_time() const { return out_of_time_; }
  bool is_lost(const std::string& node) const { return lost_.contains(node); }
  bool has_ended() const { return step_->ended(); }
  // These are known once it has been asked something.
  bool has_started() const { return first_heard_.has_value(); }
  bool has_mpi() const { return mpi_; }
  bool uses_daemons() const { return !ways_.empty() && ways_.front() == slurm::Placement::by_daemons; }
  // The first error that the launcher or a task printed; empty if none did.
  const std::string& complaint() const { return complaint_; }

 private:
  struct Awaited {
    Clock::duration heard{};
    std::string frames;
  };

  Replies gather(const Command& command);
  void hear(const std::string& line, Replies& replies);
  void give_up_on_silent();

  std::unique_ptr<slurm::Step> step_;
  Names nodes_;
  CoordinatorOptions options_;
  std::deque<slurm::Placement> ways_;  // that in use, and those that are left to try
  std::function<std::unique_ptr<slurm::Step>(slurm::Placement)> start_again_;
  WakefulClock clock_;
  std::map<std::string, Awaited> awaited_;
  std::optional<Clock::duration> first_heard_;
  std::set<std::string> lost_;
  std::string complaint_;
  Seed seed_ = fresh_seed();
  int serial_ = 0;
  bool mpi_ = false;
  bool out_of_time_ = false;
};

// Does the work, and does it again from the start if a daemon went away under it. The agents last as long as the
// result.
std::unique_ptr<Coordinator> with_roots_agents(slurm::Scheduler& slurm, const Config& config, const Job& job,
                                               Stage stage, const WaitLimit& limit,
                                               const std::function<void(Coordinator&)>& work);

Measurements measurements_in(const Replies& replies);
Names nodes_with(PrologState state, const Replies& replies);

// Runs the collectives in teams that find each other over TCP, with no MPI.
RunTeams teams_over_tcp(Coordinator& coordinator, const std::vector<std::string>& checks, const Settings& settings);

}  // namespace sanity::engine
