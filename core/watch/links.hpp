// Finds the node whose link is cut. When all ranks have started an operation, their counts cannot tell, so each node
// calls a few others over each of its interfaces. Only a link that worked while the job moved can be missed.
#pragma once

#include <set>

#include "core/watch/inquiry.hpp"
#include "core/watch/watched_ranks.hpp"

namespace sanity::inline core {

// Long enough for one lost packet.
constexpr double link_call_seconds = 1.2;

struct CutLink {
  std::uint32_t node = 0;
  std::string link;
};

class LinkSurvey {
 public:
  // Asks the nodes that have ranks. The first round only brings their addresses. A link that is missing in two rounds
  // while the job moves is none that the job needs.
  std::vector<NodeInquiry> begin_round(const WatchedRanks& ranks, double now, bool job_moves);
  void hear(std::uint32_t node, const InquiryReply& reply);
  bool is_under_way(double now) const { return !awaited_.empty() && now - began_at_ < link_call_seconds + 1; }
  double began_at() const { return began_at_; }
  // Whether each node with ranks has lately been asked which of its links work.
  bool has_baseline(const WatchedRanks& ranks, double now) const;

  // By each node's latest reply, if its round began since then.
  std::vector<CutLink> cut_links(double since) const;

 private:
  struct NodeLinks {
    Addresses addresses;
    int rounds = 0;
    double replied_to = -1e9;  // when the round of its last reply began
    bool had_targets = false;
    std::set<std::string> worked;
    Names missing;
    Names missing_while_moving;  // in the last such round
  };

  std::map<std::uint32_t, NodeLinks> nodes_;
  std::set<std::uint32_t> awaited_;
  double began_at_ = -1e9;
  bool job_moves_ = false;
};

}  // namespace sanity::inline core
