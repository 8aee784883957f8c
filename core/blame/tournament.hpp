// Rounds of pairs among some nodes. Each round's figures are references for the earlier ones too.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "core/blame/blame.hpp"
#include "core/blame/pairing.hpp"
#include "core/judge/network.hpp"

namespace sanity::inline core {

class Tournament {
 public:
  Tournament(Names nodes, const Topology& topology, const Thresholds& thresholds, const RunTeams& run);

  int rounds() const { return rounds_; }
  bool any_good() const;
  bool all_cleared() const;

  // One finding for each convicted node, which names its witnesses.
  Findings convictions() const;
  // The convicted nodes that have a witness under their own switch.
  std::set<std::string> seen_by_a_neighbour() const;
  // The worst trial that no conviction explains, with the nodes of all such failures as its suspects.
  std::optional<Finding> leftover() const;
  Measurements evidence() const;

 private:
  // A bad trial between a convicted node and a cleared one.
  struct Testimony {
    std::size_t trial;
    std::size_t accused;
    std::size_t witness;
  };

  std::vector<Testimony> testimonies() const;
  void play(const std::vector<Pair>& pairs, const RunTeams& run);
  void rate(std::size_t trial);

  Names nodes_;
  std::vector<std::size_t> switches_;  // by node
  const Thresholds& thresholds_;
  PairReferences references_;
  std::deque<Measurements> played_;
  std::vector<Trial> trials_;
  std::vector<std::map<std::string, Views>> views_;  // by trial, then by check
  Findings worst_;                                   // by trial
  std::vector<Status> status_;
  int rounds_ = 0;
};

}  // namespace sanity::inline core
