// Judges the bits of a result that passed its own verification: by the vote of like devices, and by the history.
#pragma once

#include <map>
#include <tuple>

#include "core/judge/peers.hpp"
#include "core/model/finding.hpp"

namespace sanity::inline core {

class BitsJudge {
 public:
  void add(const Measurement& measurement);
  // For one of those that were added, once all are.
  void judge(Finding& finding, const Measurement& measurement) const;

 private:
  // The check, the model, the workload, and the seed of a seeded digest. Such devices should give the same bits.
  using Group = std::tuple<std::string, std::string, std::string, std::optional<Seed>>;
  static Group group_of(const Measurement& measurement, std::optional<Seed> seed);

  std::map<Group, DigestVote> votes_;
};

// Whether two runs of one device gave different bits for the same work.
bool differ_in_bits(const Measurement& first, const Measurement& second);

}  // namespace sanity::inline core
