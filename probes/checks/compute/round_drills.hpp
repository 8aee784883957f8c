// The drills of checks that work in rounds.
#pragma once

#include <algorithm>
#include <cmath>

#include "probes/workers/drill_effect.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

// How often a slow drill has each operation done; once if it was not ordered.
inline int take_repeats(Probe& probe, const std::string& slow, int position) {
  const auto drill = probe.take_drill(slow, position);
  return drill ? static_cast<int>(std::clamp(std::ceil(drill->slowdown), 1.0, 1000.0)) : 1;
}

// The drills of a check that moves words in rounds: every round is slow, or one has a wrong bit.
class RoundDrills {
 public:
  RoundDrills(Probe& probe, int position, const std::string& slow, const std::string& wrong, int rounds)
      : repeats_(take_repeats(probe, slow, position)) {
    if (const auto drill = probe.take_drill(wrong, position)) {
      flipped_ = seeded_victim(drill->seed, rounds);
      flip_ = seeded_flip(drill->seed, 64);
    }
  }

  DrillEffect at(int round) const {
    return {.repeats = repeats_, .flip = round == flipped_ ? std::optional(flip_) : std::nullopt};
  }

 private:
  int repeats_;
  int flipped_ = -1;
  BitFlip flip_;
};

}  // namespace sanity::probes
