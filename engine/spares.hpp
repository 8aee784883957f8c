// A job's spare nodes: they stand in for those that fail, and the rest go back to Slurm before the script starts.
#pragma once

#include "core/policy/spares.hpp"
#include "engine/job_context.hpp"

namespace sanity::engine {

// sbatch refuses spares for any other job, but the request can be forged.
bool can_have_spares(const Job& job, const Plan& plan);

// For root's side. The context's job has only the nodes that are still in the running.
// Slurm is told once, at the end: before 24.11 and without slurmdbd, it takes no further change to a job that has
// shrunk.
class Spares {
 public:
  Spares(slurm::Scheduler& slurm, JobContext& context);

  // Not if the batch host is among them, or if they are too many.
  bool can_replace(const std::set<std::string>& faulty) const;
  void drop(const std::set<std::string>& faulty);
  // Gives Slurm back the faulty nodes and the spares that are left, and returns what to tell the job's owner. Nothing,
  // if the job is left with a faulty node.
  std::optional<std::string> keep_best(const std::vector<NodeMerit>& merits);

  const std::set<std::string>& dropped() const { return choice_.faulty; }

 private:
  slurm::Scheduler& slurm_;
  JobContext& context_;
  NodeChoice choice_;
  bool shrinks_ = false;
};

}  // namespace sanity::engine
