#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>

#include "core/blame/blame.hpp"

// Made-up nodes and links, beneath the real blame code.
namespace sanity {

enum class Ailment : std::uint8_t { slow, hung, wrong, mute };

struct Fleet {
  explicit Fleet(std::size_t size, std::uint64_t seed = 1) : random(seed) {
    for (std::size_t i = 1; i <= size; ++i) nodes.push_back("n" + std::to_string(i));
  }

  void add_switches(std::size_t nodes_each) {
    for (std::size_t i = 0; i < nodes.size(); ++i) topology[nodes[i]] = "s" + std::to_string(1 + i / nodes_each);
  }

  Measurements play(const std::vector<Names>& teams) {
    Measurements views;
    views.reserve(2 * teams.size());
    for (const Names& team : teams) run(team, views);
    return views;
  }

  BlameResult inquire() { return investigate(nodes, topology, thresholds, std::bind_front(&Fleet::play, this)); }

  Names nodes;
  Topology topology;
  Thresholds thresholds;
  std::map<std::string, Ailment> ill;
  std::function<bool(const Names&)> cut_off = [](const Names&) { return false; };
  bool ill_alone = false;  // the ailment also shows among a node's own GPUs
  double noise = 0.03;
  double slowdown = 0.3;
  std::mt19937_64 random;

 private:
  // Not std::normal_distribution, whose numbers differ from one library to the next.
  double gaussian() {
    const auto uniform = [&] { return (static_cast<double>(random() >> 11) + 0.5) / 0x1p53; };
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(6.283185307179586 * uniform());
  }

  void run(const Names& team, Measurements& views) {
    std::set<Ailment> present;
    for (const std::string& node : team) {
      if (ill.contains(node) && (team.size() > 1 || ill_alone)) present.insert(ill.at(node));
    }
    const bool stuck = present.contains(Ailment::hung) || present.contains(Ailment::mute) || cut_off(team);
    const double rate = 40 * (1 + noise * gaussian()) * (present.contains(Ailment::slow) ? 1 - slowdown : 1);
    for (const std::string& node : team) {
      Measurement& view =
          views.emplace_back(Measurement{.check = "allreduce", .node = node, .outcome = Outcome::verified});
      if (present.contains(Ailment::mute) && ill.contains(node) && ill.at(node) == Ailment::mute) {
        view.outcome = Outcome::checker_error;
      } else if (stuck || present.contains(Ailment::wrong)) {
        view.outcome = stuck ? Outcome::hung : Outcome::wrong;
      } else {
        view.figures = {{"busbw_gb_per_s", rate}};
        if (team.size() == 2) view.links = {{.peer = team[team[0] == node ? 1 : 0], .gb_per_s = rate}};
      }
    }
  }
};

inline std::set<std::string> convicted_in(const BlameResult& result) {
  std::set<std::string> nodes;
  for (const Finding& finding : result.findings) {
    if (is_failure(finding.verdict) && !finding.node.empty()) nodes.insert(finding.node);
  }
  return nodes;
}

struct Campaign {
  int trials = 0;
  int found_in_three_rounds = 0;  // exactly the bad nodes
  int with_an_innocent = 0;
};

// Jobs of 4 to 4,096 nodes, evenly by logarithm, each with at least one bad node and at most 5% if that is more.
inline Campaign simulate_blame(int trials, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Campaign campaign{.trials = trials};
  for (int trial = 0; trial < trials; ++trial) {
    const auto size =
        static_cast<std::size_t>(std::lround(4 * std::pow(1024, static_cast<double>(random() % 1001) / 1000)));
    Fleet fleet(size, random());
    if (random() % 2 == 0) fleet.add_switches(32);
    const std::size_t count = 1 + random() % std::max<std::size_t>(1, size / 20);
    while (fleet.ill.size() < count) {
      const std::string& node = fleet.nodes[random() % size];
      fleet.ill[node] = static_cast<Ailment>(random() % 3);
    }
    const BlameResult result = fleet.inquire();
    const auto convicted = convicted_in(result);
    const bool innocent =
        std::ranges::any_of(convicted, [&](const std::string& node) { return !fleet.ill.contains(node); });
    campaign.with_an_innocent += innocent ? 1 : 0;
    campaign.found_in_three_rounds += !innocent && convicted.size() == count && result.rounds <= 3 ? 1 : 0;
  }
  return campaign;
}

}  // namespace sanity
