// Follows up each straggler: has its GPU looked at beside another, and its node retested when the job ends.
#pragma once

#include <set>

#include "core/watch/inquiry.hpp"
#include "core/watch/stragglers.hpp"

namespace sanity::inline core {

class StragglerCases {
 public:
  // Adds what is to be asked. Returns whether a straggler is now ready to be told of, which each is only once.
  bool update(const StragglerFinder& finder, const WatchedRanks& ranks, double now,
              std::vector<NodeInquiry>& inquiries);
  void hear(RankId rank, const GpuSigns& signs) { signs_[rank] = signs; }
  // The costliest, of those that are alive.
  std::vector<Straggler> stragglers(const WatchedRanks& ranks, int rank_count) const;

 private:
  struct Case {
    RankId id;
    SlowRank slow;
    RankId reference;
    double opened_at = 0;
    double asked_at = 0;
  };

  std::vector<Case> cases_;
  std::map<RankId, GpuSigns> signs_;
  std::set<RankId> told_;
};

}  // namespace sanity::inline core
