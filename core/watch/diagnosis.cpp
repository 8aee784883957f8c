#include "core/watch/diagnosis.hpp"

#include <algorithm>

namespace sanity::inline core {
namespace {

constexpr double stack_patience = 6;
// Taking a stack stops its rank for a moment.
constexpr double stack_lifetime = 10;
constexpr double link_round_seconds = 3;

// The roots, and one of those that wait for them.
RankIds stack_subjects(const Hang& hang, const WatchedRanks& ranks) {
  const std::size_t most = hang.kind == HangKind::deadlock ? most_named_ranks : 3;
  RankIds subjects;
  const auto add = [&](RankId id, std::size_t limit) {
    const WatchedRank* rank = ranks.find(id);
    if (rank != nullptr && rank->is_alive() && subjects.size() < limit && std::ranges::count(subjects, id) == 0)
      subjects.push_back(id);
  };
  for (const RankId id : hang.roots) add(id, most);
  if (!hang.operations.empty()) add(hang.operations.front().waiting.front(), most + 1);
  if (hang.kind == HangKind::idle) ranks.for_each([&](const WatchedRank& rank) { add(rank.id, 2); });
  return subjects;
}

}  // namespace

void Diagnosis::update(Hang hang, double now) {
  // A rank that moved and is still again has begun another wait, however like the last.
  const bool is_new =
      hang.kind != hang_.kind || hang.roots != hang_.roots || hang.seconds + least_stillness < hang_.seconds;
  if (is_new) {
    since_ = now;
    stacks_.clear();
    awaited_stacks_.clear();
    stacks_asked_at_ = -1e9;
  }
  hang_ = std::move(hang);
}

bool Diagnosis::may_be_network() const {
  // A rank that has had nothing to send, for want of another's data, can seem not to have started.
  if (hang_.kind == HangKind::gpu) return true;
  return hang_.kind != HangKind::none && hang_.kind < HangKind::mismatch && hang_.kind != HangKind::stopped &&
         std::ranges::any_of(hang_.operations, &BlockedOperation::all_started);
}

std::vector<NodeInquiry> Diagnosis::ask_for_stacks(const WatchedRanks& ranks, double now) {
  const bool tells_more =
      hang_.kind != HangKind::none && hang_.kind != HangKind::network && hang_.kind <= HangKind::mismatch;
  if (!tells_more || now - since_ < hold_ || now - stacks_asked_at_ < stack_lifetime) return {};
  stacks_asked_at_ = now;
  std::vector<NodeInquiry> inquiries;
  for (const RankId id : stack_subjects(hang_, ranks)) {
    awaited_stacks_.insert(id);
    inquiries.push_back({id.node, {Topic::stack, id.pid}});
  }
  return inquiries;
}

std::vector<NodeInquiry> Diagnosis::ask_for_links(const WatchedRanks& ranks, double now) {
  const bool is_due = links_.began_at() < since_ || now - links_.began_at() >= link_round_seconds;
  if (!may_be_network() || now - since_ < hold_ || !is_due || links_.is_under_way(now)) return {};
  return links_.begin_round(ranks, now, false);
}

std::vector<NodeInquiry> Diagnosis::ask_for_baseline(const WatchedRanks& ranks, double now) {
  if (links_.is_under_way(now) || links_.has_baseline(ranks, now)) return {};
  return links_.begin_round(ranks, now, true);
}

void Diagnosis::hear(std::uint32_t node, const InquiryReply& reply) {
  if (reply.topic == Topic::links) links_.hear(node, reply);
  if (reply.topic == Topic::stack && awaited_stacks_.erase({node, reply.pid}) > 0)
    stacks_[{node, reply.pid}] = reply.stack;
}

bool Diagnosis::is_forming(double now) const {
  if (hang_.kind == HangKind::none) return hang_.unsettled;
  const bool lacks_links = may_be_network() && (links_.began_at() < since_ || links_.is_under_way(now));
  const bool lacks_stacks = !awaited_stacks_.empty() && now - stacks_asked_at_ < stack_patience;
  return now - since_ < hold_ || lacks_links || lacks_stacks;
}

std::vector<CutLink> Diagnosis::cut_links() const {
  return may_be_network() ? links_.cut_links(since_) : std::vector<CutLink>();
}

void Diagnosis::weigh_stacks(Hang& hang, const WatchedRanks& ranks) const {
  RankIds on_gpu;
  RankIds on_host;
  for (const RankId id : hang.roots) {
    const auto stack = stacks_.find(id);
    const WatchedRank* rank = ranks.find(id);
    if (stack == stacks_.end() || stack->second.native.empty() || rank == nullptr || !rank->summary.still) continue;
    (stack->second.waits_for_gpu ? on_gpu : on_host).push_back(id);
  }
  // A host that waits for its GPU enqueues nothing, and in a CUDA graph nothing counts as enqueued before its turn.
  if (hang.kind == HangKind::host && !on_gpu.empty() && on_host.empty()) hang.kind = HangKind::gpu;
  // A rank that posts its Recv early seems to wait, even if it is its own host that holds up the cycle.
  if (hang.kind == HangKind::deadlock && !on_gpu.empty() && !on_host.empty()) {
    hang.kind = HangKind::host;
    hang.roots = on_host;
  }
}

Hang Diagnosis::hang(const WatchedRanks& ranks, double now) const {
  if (now - since_ < hold_) return {};
  Hang hang = hang_;
  weigh_stacks(hang, ranks);
  const std::vector<CutLink> cuts = cut_links();
  if (cuts.empty()) return hang;
  hang.kind = HangKind::network;
  hang.roots.clear();
  std::set<std::uint32_t> nodes;
  for (const CutLink& cut : cuts) nodes.insert(cut.node);
  ranks.for_each([&](const WatchedRank& rank) {
    if (rank.is_alive() && nodes.contains(rank.id.node)) hang.roots.push_back(rank.id);
  });
  return hang;
}

}  // namespace sanity::inline core
