#include "engine/partners.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "engine/test_hold.hpp"

namespace sanity::engine {
namespace {

struct PossiblePartner {
  std::string name;
  bool idle = false;
  bool borrowed = false;  // from a reservation
  bool taken = false;
  slurm::Tenancy jobs;
};

struct PossiblePartners {
  std::vector<PossiblePartner> nodes;  // the best first
  std::set<std::string> closed_by;     // the reservations that have other likes
};

bool lends(const slurm::ListedReservation& reservation, const std::string& node, const PartnerRules& rules) {
  return is_sites_own(reservation) && (reservation.maintenance || reservation.name == rules.reservation ||
                                       (reservation.only_root && reservation.nodes.contains(node)));
}

PossiblePartners possible_partners(const ClusterView& view, const std::string& node, const PartnerRules& rules) {
  PossiblePartners found;
  for (const std::string& name : likes_of(view.kinds, node)) {
    const auto state = view.states.find(name);
    if (state == view.states.end() || state->second.out_of_service || rules.unfit.contains(name)) continue;
    PossiblePartner like{.name = name, .idle = state->second.unused, .taken = rules.taken.contains(name)};
    bool closed = false;
    bool maintained = false;
    for (const slurm::ListedReservation& reservation : view.reservations) {
      if (!reservation.nodes.contains(name)) continue;
      like.borrowed = true;
      maintained = maintained || (reservation.maintenance && reservation.begun);
      if (lends(reservation, node, rules)) continue;
      closed = true;
      found.closed_by.insert(reservation.name);
    }
    const auto jobs = view.tenancies.find(name);
    if (!like.idle && jobs != view.tenancies.end()) like.jobs = jobs->second;
    // No reservation keeps off the jobs of one for maintenance, so a wait for such a node might never end.
    const bool will_be_idle = jobs != view.tenancies.end() && !maintained;
    if (!closed && (like.idle || will_be_idle)) found.nodes.push_back(std::move(like));
  }
  return found;
}

// A node that is held is given up only for one that is sure to be free sooner, so the wait has an end. Among jobs with
// no limit, the youngest is likeliest to be a short one. Tests wait for the same nodes, since to empty one costs far
// more than to take turns on it.
void rank_partners(std::vector<PossiblePartner>& nodes, const ClusterView& view, const std::string& node, bool near,
                   const PartnerRules& rules) {
  const auto leaf_of = [&](const std::string& name) {
    const auto found = view.topology.find(name);
    return found == view.topology.end() ? "" : found->second;
  };
  std::ranges::stable_sort(nodes, {}, [&](const PossiblePartner& like) {
    return std::tuple(!like.idle, !rules.awaited.contains(like.name), like.jobs.ends_by, !view.held.contains(like.name),
                      like.borrowed, near && leaf_of(like.name) != leaf_of(node), -like.jobs.last_start);
  });
}

// Up to `count` of those that are wanted. Asking about a doubt reads a file, so it is asked of as few as can be.
Names pick_partners(const std::vector<PossiblePartner>& nodes, std::size_t count, const PartnerRules& rules,
                    const std::function<bool(const PossiblePartner&)>& wanted) {
  Names picked;
  Names doubted;
  for (const PossiblePartner& like : nodes) {
    if (picked.size() < count && wanted(like)) (rules.is_in_doubt(like.name) ? doubted : picked).push_back(like.name);
  }
  doubted.resize(std::min(doubted.size(), count - picked.size()));
  // Two suspects that are slow alike would clear each other.
  if (picked.size() + doubted.size() > 1) picked.insert(picked.end(), doubted.begin(), doubted.end());
  return picked;
}

std::string lack_of_partners(const PossiblePartners& possible, std::size_t needed, std::size_t idle) {
  std::string lack = fmt::format("it needs {} in its partition, and has {}", counted(needed, "idle partner"), idle);
  if (idle == 0 && std::ranges::count(possible.nodes, true, &PossiblePartner::idle) == 1)
    lack += " but for one that is in doubt itself";
  if (!possible.closed_by.empty()) lack += "; others are reserved in " + printable(join(possible.closed_by), 100);
  return lack;
}

}  // namespace

Names likes_of(const std::map<std::string, slurm::NodeKind>& kinds, const std::string& node) {
  Names likes;
  const auto own = kinds.find(node);
  if (own == kinds.end()) return likes;
  const Names& partitions = own->second.partitions;
  for (const auto& [name, kind] : kinds) {
    const bool shares = std::ranges::find_first_of(partitions, kind.partitions) != partitions.end();
    if (name != node && shares && kind.gres == own->second.gres) likes.push_back(name);
  }
  return likes;
}

PartnerChoice choose_partners(const ClusterView& view, const std::string& node, const PartnerNeed& need,
                              const PartnerRules& rules) {
  if (need.most == 0) return {PartnerOutlook::idle};
  PossiblePartners possible = possible_partners(view, node, rules);
  rank_partners(possible.nodes, view, node, need.near, rules);
  const auto pick = [&](std::size_t count, const auto& wanted) {
    return pick_partners(possible.nodes, count, rules, wanted);
  };
  const Names idle = pick(need.most, [](const PossiblePartner& like) { return like.idle && !like.taken; });
  const Names idle_soon = pick(need.most, [](const PossiblePartner& like) { return like.idle; });
  if (idle.size() >= std::max(need.least, idle_soon.size())) return {PartnerOutlook::idle, idle};
  if (idle_soon.size() >= need.least) return {PartnerOutlook::after_others, idle_soon};

  const auto any = [](const PossiblePartner&) { return true; };
  Names busy = pick(need.least, any);
  if (busy.size() < need.least) busy = pick(need.most, any);
  if (busy.size() < need.least)
    return {PartnerOutlook::none, {}, lack_of_partners(possible, need.least, idle_soon.size())};
  return {PartnerOutlook::busy, busy};
}

}  // namespace sanity::engine
