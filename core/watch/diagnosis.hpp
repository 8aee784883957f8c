// The present wait of a job, as far as it has held from one look to the next, and what the nodes have added to it.
#pragma once

#include "core/watch/hang.hpp"
#include "core/watch/links.hpp"

namespace sanity::inline core {

class Diagnosis {
 public:
  // `hold` is how long a picture must stay the same to be believed, since the nodes' reports come one by one.
  explicit Diagnosis(double hold) : hold_(hold) {}

  void update(Hang hang, double now);
  // The stacks and the calls that it lacks, or that have aged. Nothing while some are under way.
  std::vector<NodeInquiry> ask_for_stacks(const WatchedRanks& ranks, double now);
  std::vector<NodeInquiry> ask_for_links(const WatchedRanks& ranks, double now);
  std::vector<NodeInquiry> ask_for_baseline(const WatchedRanks& ranks, double now);
  void hear(std::uint32_t node, const InquiryReply& reply);

  // Whether a moment's patience would tell more.
  bool is_forming(double now) const;
  // Its kind is `none` until it has held.
  Hang hang(const WatchedRanks& ranks, double now) const;
  double held_seconds(double now) const { return now - since_; }
  const std::map<RankId, Stack>& stacks() const { return stacks_; }
  std::vector<CutLink> cut_links() const;
  // The nodes last called each other so long after the picture had formed.
  double links_tried_after() const { return links_.began_at() - since_; }

 private:
  bool may_be_network() const;
  void weigh_stacks(Hang& hang, const WatchedRanks& ranks) const;

  double hold_;
  Hang hang_;
  double since_ = 0;
  std::map<RankId, Stack> stacks_;
  std::set<RankId> awaited_stacks_;
  double stacks_asked_at_ = -1e9;
  LinkSurvey links_;
};

}  // namespace sanity::inline core
