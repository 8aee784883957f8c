#include "core/watch/mismatch.hpp"

#include <algorithm>
#include <numeric>

namespace sanity::inline core {
namespace {

constexpr std::size_t most_indices = 48;
constexpr std::size_t most_indices_that_differ = 8192;
constexpr std::size_t most_comparisons = 1 << 18;
constexpr std::size_t most_differing = 16;
constexpr std::size_t most_members = 1 << 21;
constexpr double quiet_seconds = 60;

// One name for all the queues that must match.
QueueName matched_name(const QueueName& queue) {
  if (queue.kind == QueueKind::collectives) return {queue.communicator};
  return queue.kind == QueueKind::sends ? queue : queue.counterpart();
}

int voters_in(const std::vector<Agreement>& votes) {
  return std::accumulate(votes.begin(), votes.end(), 0,
                         [](int sum, const Agreement& side) { return sum + side.count; });
}

}  // namespace

std::size_t MismatchFinder::NameHash::operator()(const QueueName& name) const {
  return next_digest(name.communicator, RankId{static_cast<std::uint32_t>(name.rank), name.peer}.key());
}

void MismatchFinder::add_member(const QueueName& queue) {
  if (members_.size() >= most_members) members_.clear();
  if (members_.insert(queue).second || !ambiguous_.insert(queue.communicator).second) return;
  const auto is_of_it = [&](const QueueName& name) { return name.communicator == queue.communicator; };
  std::erase_if(differing_, is_of_it);
  std::erase_if(comparisons_, [&](const auto& entry) { return is_of_it(entry.first); });
}

void MismatchFinder::hear(RankId rank, const OperationMark& mark, double now) {
  const QueueName name = matched_name(mark.queue);
  if (ambiguous_.contains(name.communicator) ||
      (comparisons_.size() >= most_comparisons && !comparisons_.contains(name)))
    return;
  Comparison& comparison = comparisons_[name];
  comparison.heard_at = now;
  Votes& votes = comparison.by_index[mark.index];
  auto side = std::ranges::find(votes, mark.digest, &Agreement::digest);
  if (side == votes.end() && votes.size() < most_named_ranks)
    side = votes.insert(side, {.digest = mark.digest, .signature = mark.signature, .queue = mark.queue});
  if (side != votes.end() && std::ranges::find(side->ranks, rank) == side->ranks.end()) {
    ++side->count;
    if (side->ranks.size() < most_named_ranks) side->ranks.push_back(rank);
  }
  if (votes.size() > 1 && !comparison.differs_since &&
      (differing_.size() < most_differing || name.kind == QueueKind::collectives)) {
    comparison.differs_since = now;
    differing_.insert(name);
  }
  // Once they differ, the way to the first difference leads back.
  auto& all = comparison.by_index;
  if (!comparison.differs_since && all.size() > most_indices) all.erase(all.begin());
  if (all.size() > most_indices_that_differ) all.erase(std::prev(all.end()));
}

Mismatch MismatchFinder::describe(const Comparison& comparison) {
  Mismatch mismatch{.found_at = comparison.differs_since.value_or(0)};
  std::set<Signature> usual;
  Votes fullest;
  for (const auto& [index, votes] : comparison.by_index) {
    if (votes.size() == 1 && mismatch.sides.empty()) usual.insert(as_matched(votes.front().signature));
    if (votes.size() == 1) continue;
    if (mismatch.sides.empty()) {
      mismatch.index = index;
      mismatch.sides = votes;
    }
    if (voters_in(votes) > voters_in(fullest)) fullest = votes;
  }
  // The minority is to blame. Between equals it is the one that did something new, or else both are.
  const auto standing = [&](const Agreement& side) {
    const auto is_usual = [&](const Agreement& first) {
      return usual.contains(as_matched(first.signature)) &&
             std::ranges::find_first_of(first.ranks, side.ranks) != first.ranks.end();
    };
    return std::pair(side.count, std::ranges::any_of(mismatch.sides, is_usual));
  };
  std::ranges::stable_sort(fullest, std::greater(), standing);
  const bool has_winner = fullest.size() > 1 && standing(fullest[0]) > standing(fullest[1]);
  for (std::size_t i = has_winner ? 1 : 0; i < fullest.size(); ++i)
    std::ranges::copy(fullest[i].ranks, std::back_inserter(mismatch.culprits));
  std::ranges::sort(mismatch.culprits);
  return mismatch;
}

std::optional<Mismatch> MismatchFinder::find() const {
  if (differing_.empty()) return {};
  const auto order = [&](const QueueName& name) { return std::pair(name.kind, comparisons_.at(name).differs_since); };
  Mismatch mismatch = describe(comparisons_.at(std::ranges::min(differing_, {}, order)));
  return mismatch.sides.empty() ? std::nullopt : std::optional(std::move(mismatch));
}

void MismatchFinder::tidy(const WatchedRanks& ranks, double now) {
  const auto is_alive = [&](RankId id) {
    const WatchedRank* rank = ranks.find(id);
    return rank != nullptr && rank->is_alive();
  };
  std::erase_if(comparisons_, [&](const auto& entry) {
    const Comparison& comparison = entry.second;
    if (now - comparison.heard_at < quiet_seconds) return false;
    if (comparison.differs_since && std::ranges::any_of(describe(comparison).culprits, is_alive)) return false;
    differing_.erase(entry.first);
    return true;
  });
}

}  // namespace sanity::inline core
