// Judging collectives. Every node sees one fail, whichever caused it, so these findings name no node.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/config/config.hpp"
#include "core/model/finding.hpp"

namespace sanity::inline core {

using Views = std::vector<const Measurement*>;  // of one run of one collective, by node

// The bandwidths of pairs of nodes, as references for each other.
class PairReferences {
 public:
  explicit PairReferences(const Thresholds& thresholds) : thresholds_(thresholds) {}

  void add(const Views& views);
  // The pair that lies furthest below its reference, if any is too far.
  std::optional<Finding> slowest(const Views& views);

 private:
  struct PairFigure {
    const Measurement* near;
    const Measurement* far;
    const Link* link;
  };
  // The check, the rail, and the hardware at both ends.
  using Likeness = std::tuple<std::string, std::string, std::string, std::string>;

  static std::vector<PairFigure> figures_in(const Views& views);
  static Likeness likeness_of(const PairFigure& figure);
  std::optional<Reference> missed_by(const PairFigure& pair);

  const Thresholds& thresholds_;
  std::map<Likeness, std::vector<double>> groups_;
  bool sorted_ = false;
};

// The references must include these views.
Finding judge_collective(const Views& views, PairReferences& references, const Thresholds& thresholds);

}  // namespace sanity::inline core
