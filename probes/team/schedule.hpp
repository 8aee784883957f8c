#pragma once

#include <optional>
#include <vector>

// Who meets whom. Every member works it out for itself.
namespace sanity {

// This rank's partner in each round of disjoint pairs, or none where it sits the round out: (0,1), (2,3) and so on.
// In an odd team the last three play all three of their pairs.
std::vector<std::optional<int>> partners(int size, int rank);

// This rank's neighbours and the first and last rank; for those two, everyone. All ranks have equally many rounds,
// of at most 16 contacts, in an order in which no two exchanges wait for each other.
std::vector<std::vector<int>> contacts(int size, int rank);

}  // namespace sanity
