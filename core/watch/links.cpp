#include "core/watch/links.hpp"

#include <algorithm>
#include <utility>

namespace sanity::inline core {
namespace {

std::vector<std::uint32_t> nodes_with_ranks(const WatchedRanks& ranks) {
  std::vector<std::uint32_t> found;
  for (const WatchedNode& node : ranks.nodes()) {
    if (std::ranges::any_of(node.ranks, &WatchedRank::is_alive)) found.push_back(node.ranks.front().id.node);
  }
  return found;
}

}  // namespace

std::vector<NodeInquiry> LinkSurvey::begin_round(const WatchedRanks& ranks, double now, bool job_moves) {
  job_moves_ = job_moves;
  const std::vector<std::uint32_t> nodes = nodes_with_ranks(ranks);
  std::vector<NodeInquiry> inquiries;
  began_at_ = now;
  awaited_ = {nodes.begin(), nodes.end()};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    Inquiry inquiry{Topic::links};
    // Far apart, so that no node has all of its targets behind one switch.
    for (const std::size_t offset : std::set{nodes.size() / 4, nodes.size() / 2, nodes.size() * 3 / 4}) {
      const Addresses& target = nodes_[nodes[(i + offset) % nodes.size()]].addresses;
      if (offset > 0 && !target.empty()) inquiry.targets.push_back(target);
    }
    NodeLinks& own = nodes_[nodes[i]];
    ++own.rounds;
    own.had_targets = !inquiry.targets.empty();
    inquiries.push_back({nodes[i], std::move(inquiry)});
  }
  return inquiries;
}

void LinkSurvey::hear(std::uint32_t node, const InquiryReply& reply) {
  if (awaited_.erase(node) == 0) return;
  NodeLinks& own = nodes_[node];
  own.addresses = reply.addresses;
  own.replied_to = began_at_;
  own.worked.insert(reply.links.begin(), reply.links.end());
  own.missing.clear();
  for (const std::string& link : own.worked) {
    if (own.had_targets && std::ranges::count(reply.links, link) == 0) own.missing.push_back(link);
  }
  if (!job_moves_) return;
  for (const std::string& link : std::exchange(own.missing_while_moving, own.missing)) {
    if (std::erase(own.missing, link) > 0) own.worked.erase(link);
  }
}

bool LinkSurvey::has_baseline(const WatchedRanks& ranks, double now) const {
  const double age = now - began_at_;
  return age < 60 && std::ranges::all_of(
                         nodes_with_ranks(ranks),
                         [&](std::uint32_t node) {
                           const auto own = nodes_.find(node);
                           return own != nodes_.end() && own->second.rounds >= 2 &&
                                  (own->second.missing.empty() || age < 5);
                         });
}

std::vector<CutLink> LinkSurvey::cut_links(double since) const {
  std::vector<CutLink> cuts;
  for (const auto& [node, own] : nodes_) {
    if (own.replied_to < since) continue;
    for (const std::string& link : own.missing) cuts.push_back({node, link});
  }
  return cuts;
}

}  // namespace sanity::inline core
