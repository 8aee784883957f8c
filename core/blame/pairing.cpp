#include "core/blame/pairing.hpp"

#include <algorithm>
#include <map>

namespace sanity::inline core {
namespace {

using Nodes = std::vector<std::size_t>;

class Round {
 public:
  Round(std::size_t node_count, const std::vector<Trial>& trials) : tried_(node_count), taken_(node_count) {
    for (const auto& [nodes, showing] : trials) {
      tried_[nodes[0]].push_back(nodes[1]);
      tried_[nodes[1]].push_back(nodes[0]);
    }
  }

  // Gives each seeker that has no partner yet the first candidate that is free and new to it.
  void match(const Nodes& seekers, const Nodes& candidates) {
    auto first_free = candidates.begin();
    for (const std::size_t seeker : seekers) {
      if (taken_[seeker]) continue;
      first_free = std::find_if(first_free, candidates.end(), [&](std::size_t node) { return !taken_[node]; });
      const auto partner = std::find_if(first_free, candidates.end(), [&](std::size_t node) {
        return node != seeker && !taken_[node] && std::ranges::count(tried_[seeker], node) == 0;
      });
      if (partner == candidates.end()) continue;
      taken_[seeker] = taken_[*partner] = true;
      pairs.push_back({seeker, *partner});
    }
  }

  std::vector<Pair> pairs;

 private:
  std::vector<Nodes> tried_;
  std::vector<bool> taken_;
};

}  // namespace

std::vector<Status> status_of(std::size_t node_count, const std::vector<Trial>& trials) {
  std::vector status(node_count, Status::open);
  for (const auto& [nodes, showing] : trials) {
    if (showing == Showing::good) status[nodes[0]] = status[nodes[1]] = Status::cleared;
  }
  std::vector<int> witnesses(node_count);
  for (const auto& [nodes, showing] : trials) {
    for (const std::size_t side : {0, 1}) {
      const std::size_t node = nodes.at(side);
      const bool accuses = showing == Showing::bad && status[nodes.at(1 - side)] == Status::cleared;
      if (accuses && status[node] == Status::open && ++witnesses[node] == 2) status[node] = Status::convicted;
    }
  }
  return status;
}

std::vector<Pair> next_round(const std::vector<std::size_t>& switches, const std::vector<Trial>& trials) {
  // Of three nodes, two pairs can be slow alike, and only the third shows it.
  if (switches.size() == 3) {
    return trials.size() < 3 ? std::vector<Pair>{{trials.size(), (trials.size() + 1) % 3}} : std::vector<Pair>();
  }

  struct Group {
    Nodes open;
    Nodes cleared;
  };
  Group all;
  std::map<std::size_t, Group> by_switch;
  const auto status = status_of(switches.size(), trials);
  for (std::size_t node = 0; node < switches.size(); ++node) {
    if (status[node] == Status::convicted) continue;
    for (Group* group : {&all, &by_switch[switches[node]]}) {
      (status[node] == Status::open ? group->open : group->cleared).push_back(node);
    }
  }

  Round round(switches.size(), trials);
  for (const auto& [name, group] : by_switch) round.match(group.open, group.cleared);
  round.match(all.open, all.cleared);
  // With too few cleared partners, suspects may still clear each other.
  for (const auto& [name, group] : by_switch) round.match(group.open, group.open);
  round.match(all.open, all.open);
  return round.pairs;
}

}  // namespace sanity::inline core
