#include "core/watch/straggler_cases.hpp"

#include <algorithm>

namespace sanity::inline core {
namespace {

constexpr std::size_t most_cases = 8;
constexpr std::size_t most_told = 32;
constexpr double signs_patience = 5;
constexpr double signs_lifetime = 60;

}  // namespace

bool StragglerCases::update(const StragglerFinder& finder, const WatchedRanks& ranks, double now,
                            std::vector<NodeInquiry>& inquiries) {
  const std::vector<Case> earlier = std::exchange(cases_, {});
  for (const auto& [id, slow] : finder.stragglers()) {
    if (const WatchedRank* rank = ranks.find(id); rank != nullptr && rank->is_alive()) cases_.push_back({id, slow});
  }
  // One that is open stays so, or many that are about as slow would take turns.
  const auto weight = [&](const Case& one) {
    return one.slow.cost * (std::ranges::count(earlier, one.id, &Case::id) > 0 ? 1.5 : 1);
  };
  std::ranges::sort(cases_, std::greater(), weight);
  cases_.resize(std::min(cases_.size(), most_cases));

  bool is_news = false;
  for (Case& one : cases_) {
    const auto known = std::ranges::find(earlier, one.id, &Case::id);
    if (known == earlier.end()) {
      one.opened_at = now;
      inquiries.push_back({one.id.node, {Topic::suspect}});
    } else {
      one = {one.id, one.slow, known->reference, known->opened_at, known->asked_at};
    }
    if (known == earlier.end() || now - one.asked_at >= signs_lifetime) {
      one.asked_at = now;
      one.reference = one.slow.reference;
      for (const RankId id : {one.id, one.reference}) inquiries.push_back({id.node, {Topic::gpu, id.pid}});
    }
    const bool is_ready =
        (signs_.contains(one.id) && signs_.contains(one.reference)) || now - one.opened_at >= signs_patience;
    if (is_ready && told_.size() < most_told && told_.insert(one.id).second) is_news = true;
  }
  return is_news;
}

std::vector<Straggler> StragglerCases::stragglers(const WatchedRanks& ranks, int rank_count) const {
  const auto signs_of = [&](RankId id) { return signs_.contains(id) ? signs_.at(id) : GpuSigns(); };
  std::vector<Straggler> all;
  for (const Case& one : cases_) {
    StragglerBlame blame = blame_straggler(signs_of(one.id), signs_of(one.reference));
    if (!signs_.contains(one.id)) blame.evidence = "its GPU has yet to be read";
    all.push_back({ranks.place(one.id), one.slow.slower, one.slow.cost, one.slow.lost_seconds * rank_count / 3600,
                   blame.cause, std::move(blame.evidence)});
  }
  std::ranges::stable_sort(all, std::greater(), &Straggler::cost);
  return all;
}

}  // namespace sanity::inline core
