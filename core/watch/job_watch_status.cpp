// What a JobWatch shows to people.
#include "core/watch/job_watch.hpp"

namespace sanity::inline core {
namespace {

constexpr std::size_t most_waits_shown = 8;

RankGroup group_of_ranks(const WatchedRanks& ranks, const RankIds& ids) {
  return {static_cast<int>(ids.size()), ranks.places(ids)};
}

MismatchStatus status_of_mismatch(const WatchedRanks& ranks, const Mismatch& mismatch) {
  MismatchStatus status{mismatch.index, mismatch.is_first_difference()};
  // Only one rank of each side has been asked for its history.
  for (const Agreement& side : mismatch.sides) {
    const bool is_culprit = std::ranges::find_first_of(side.ranks, mismatch.culprits) != side.ranks.end();
    status.sides.insert(is_culprit ? status.sides.begin() : status.sides.end(),
                        {{side.count, ranks.places(side.ranks)}, facts_of(side.signature)});
  }
  return status;
}

}  // namespace

JobPace JobWatch::pace() const {
  const RankIds& culprits = mismatch_ ? mismatch_->culprits : hang_.roots;
  // Collectives that do not match look like any other hang, until the ranks have been compared.
  const HangKind kind = is_mismatch_forming_ ? HangKind::none : hang_.kind;
  return {.ranks = census_.ranks,
          .unwatched_ranks = figures_.unwatched,
          .step_seconds = figures_.step_seconds,
          .waiting_share = figures_.waiting_share,
          .operations_per_second = figures_.operations_per_second,
          .pause_seconds = hang_.kind == HangKind::none && !pauses_.is_unusual() ? 0 : pause_seconds(),
          .hang = mismatch_ ? HangKind::mismatch : kind,
          .culprits = is_mismatch_forming_ ? std::vector<RankPlace>() : ranks_.places(culprits),
          .stalled = pauses_.is_unusual(),
          .stalls = pauses_.count(),
          .stalled_seconds = pauses_.total_seconds(),
          .stragglers = cases_.stragglers(ranks_, census_.ranks + figures_.unwatched)};
}

JobStatus JobWatch::status() const {
  const RankIds& culprits = mismatch_ ? mismatch_->culprits : hang_.roots;
  const auto moves = [&](RankId id) {
    const WatchedRank* rank = ranks_.find(id);
    return rank != nullptr && !rank->summary.still;
  };
  JobStatus status{.pace = pace(),
                   .mode = settings_.mode,
                   .stall_seconds = settings_.stall_seconds,
                   .may_end = settings_.mode == Watch::restart && hang_.kind != HangKind::none &&
                              census_.operations > 0 && census_.quiet_seconds >= least_stillness,
                   .culprit_count = static_cast<int>(culprits.size()),
                   .culprits_move = hang_.kind == HangKind::host && std::ranges::all_of(culprits, moves),
                   .network_slowdown = stragglers_.network_slowdown(),
                   .last_pause_seconds = pauses_.last_seconds()};
  for (std::size_t i = 0; i < std::min(hang_.operations.size(), most_waits_shown); ++i) {
    const BlockedOperation& one = hang_.operations[i];
    status.waits.push_back({group_of_ranks(ranks_, one.waiting), facts_of(one.queue.unfinished), one.queue.finished + 1,
                            one.queue.size, group_of_ranks(ranks_, one.awaited), one.unwatched});
  }
  status.more_waits = static_cast<int>(hang_.operations.size() - status.waits.size());
  for (const auto& [id, stack] : diagnosis_.stacks())
    status.stacks.push_back({ranks_.place(id), std::ranges::count(culprits, id) > 0, stack});
  std::ranges::stable_partition(status.stacks, &RankStack::culprit);
  if (mismatch_) status.mismatch = status_of_mismatch(ranks_, *mismatch_);
  for (const CutLink& cut : diagnosis_.cut_links()) {
    if (status.lost_links.size() < most_named_ranks)
      status.lost_links.push_back({ranks_.nodes()[cut.node].name, cut.link});
  }
  for (const WatchedNode& node : ranks_.nodes()) {
    if (node.contact != NodeContact::reporting) status.silent_nodes.push_back(node.name);
    if (node.contact == NodeContact::reporting && node.ranks.empty()) status.nodes_without_ranks.push_back(node.name);
  }
  return status;
}

}  // namespace sanity::inline core
