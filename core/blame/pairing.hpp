// Whom to test with whom, and what the results prove. Nodes are numbers here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sanity::inline core {

using Pair = std::array<std::size_t, 2>;

enum class Showing : std::uint8_t { good, bad, unclear };

struct Trial {
  Pair nodes;
  Showing showing = Showing::unclear;
};

// A node that was in a good pair is cleared. One that never was, and failed with two cleared partners, is convicted.
enum class Status : std::uint8_t { open, cleared, convicted };

std::vector<Status> status_of(std::size_t node_count, const std::vector<Trial>& trials);

// Disjoint pairs that were not tried yet; none when no trial could tell more. `switches` has each node's, and
// partners under the same one are preferred, so that a bad uplink is not taken for a bad node.
std::vector<Pair> next_round(const std::vector<std::size_t>& switches, const std::vector<Trial>& trials);

}  // namespace sanity::inline core
