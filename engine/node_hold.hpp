// The two reservations that keep a requeued job's place. Both end by themselves unless we renew them.
#pragma once

#include "slurm/scheduler.hpp"

namespace sanity::engine {

// The fence: no job starts on its nodes in the seconds between the requeue and the moment when the job may start.
// Returns false if another node has put it up already. These throw slurm::Error.
bool put_up_fence(slurm::Scheduler& slurm, const Job& job, const Names& nodes);
// To all the nodes that the job could use, so that no later job takes its replacement, or its share of a limit.
void widen_fence(slurm::Scheduler& slurm, const Job& job, Names had, const Vacancies& vacancies);
void lift_fence(slurm::Scheduler& slurm, const Job& job);

constexpr std::chrono::seconds hold_lease{45};

// The hold: a reservation that the job is put in, so that it alone can start on its healthy nodes.
class NodeHold {
 public:
  NodeHold(slurm::Scheduler& slurm, const Job& job, Names had);

  // These two take the job as it is now, and throw slurm::Error.
  Vacancies survey(const std::vector<Job>& components) const;
  // For the next `hold_lease`. Returns whether any are held: a job that is in a reservation of the site's stays there.
  bool keep(const Job& job, const Names& nodes);
  void release();

 private:
  // Of any try: the job may fail again before the last one's is gone.
  bool is_for_this_job(const std::string& reservation) const;

  slurm::Scheduler& slurm_;
  std::uint32_t leader_;
  Names had_;
  std::string name_;
  bool made_ = false;
};

}  // namespace sanity::engine
