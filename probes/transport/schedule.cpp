#include "probes/transport/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace sanity::probes {

std::vector<std::optional<int>> partners(int size, int rank) {
  if (size < 2) return {};
  if (size % 2 == 0) return {rank ^ 1};
  const int first = size - 3;
  if (rank < first) return {rank ^ 1, std::nullopt, std::nullopt};
  if (rank == first) return {first + 1, first + 2, std::nullopt};
  if (rank == first + 1) return {first, std::nullopt, first + 2};
  return {std::nullopt, first, first + 1};
}

Draw::Draw(int size, unsigned seed) : size_(size), seats_(size + size % 2) {
  std::iota(seats_.begin(), seats_.end(), 0);
  std::shuffle(seats_.begin(), seats_.end(), std::mt19937(seed));
}

// A round robin: the first seat stays, and the others move on by one each round.
std::optional<Draw::Match> Draw::match(int rank, int round) const {
  std::vector<int> seats = seats_;
  std::rotate(seats.begin() + 1, seats.begin() + 1 + round % rounds(), seats.end());
  const int seat = static_cast<int>(std::ranges::find(seats, rank) - seats.begin());
  const int opposite = rounds() - seat;
  if (seats[opposite] >= size_) return std::nullopt;
  return Match{seats[opposite], std::min(seat, opposite)};
}

std::vector<std::vector<int>> contacts(int size, int rank) {
  constexpr int guests_per_round = 14;
  std::vector<std::vector<int>> rounds(1);
  const auto add = [&](int one, int other) {
    if (rank == one || rank == other) rounds.back().push_back(one + other - rank);
  };
  const int last = size - 1;
  for (const int parity : {0, 1}) {
    for (int left = parity; left < last; left += 2) add(left, left + 1);
  }
  if (size > 2) add(0, last);
  for (int guest = 1; guest < last; ++guest) {
    if (guest % guests_per_round == 0) rounds.emplace_back();
    if (guest > 1) add(0, guest);
    if (guest < last - 1) add(guest, last);
  }
  return rounds;
}

}  // namespace sanity::probes
