// Retests several nodes side by side. It gives each its partners, keeps jobs off them, and may wait for them.
#pragma once

#include "engine/retest.hpp"
#include "engine/test_hold.hpp"

namespace sanity::engine {

// The arguments of a retest_with() that may begin.
struct RetestStart {
  std::string node;
  NodeState state;
  Names partners;
};

struct RetestTurn {
  std::vector<RetestStart> starts;
  std::vector<Retest> refused;
  std::map<std::string, std::string> waits;  // by node, what each waits for; not those that only wait their turn
  bool again_at_once = false;                // nodes have just been held, and the next look may start their tests
};

// It runs nothing itself, and never sleeps.
class RetestQueue {
 public:
  // Each test is an srun, and there is no hurry that would justify hundreds.
  static constexpr std::size_t most_at_once = 32;

  RetestQueue(slurm::Scheduler& slurm, const Config& config, RetestOrder order, Names nodes, TestHold& hold);

  // Looks at the cluster, and holds what the tests need, and no more. Unless it `may_wait`, it refuses each node that
  // would have to wait for more than our own tests. Throws slurm::Error, and can then be asked again.
  RetestTurn advance(bool may_wait);
  // Of a test that it has started. Its partners stay held until the next advance(), for whoever is next.
  void finish(const Retest& result);
  // Refuses all that have not started.
  std::vector<Retest> give_up(const std::string& why);

  bool is_done() const { return waiting_.empty() && running_.empty(); }

 private:
  struct Claims;

  void look(bool may_wait);
  bool is_in_doubt(const std::string& node);
  std::string objection(const std::string& node);
  bool is_settling();
  std::string occupant_of(const std::string& node) const;
  void place(const std::string& node, bool may_wait, Claims& claims, RetestTurn& turn);

  slurm::Scheduler& slurm_;
  const Config& config_;
  RetestOrder order_;
  TestHold& hold_;
  ClusterView view_;
  Names waiting_;
  std::map<std::string, RetestStart> running_;
  std::set<std::string> failed_;
  std::set<std::string> with_partners_held_;  // of those that wait
  Clock::time_point settled_ = Clock::now();
  std::map<std::string, bool> suspects_;              // as far as history has been asked
  std::map<std::string, std::string> accepted_with_;  // the reason with which each had no objection
};

}  // namespace sanity::engine
