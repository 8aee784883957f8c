#include "probes/checks/models/comparison.hpp"

#include <numeric>

#include <fmt/format.h>

namespace sanity::probes {
namespace {

// Every rank's `each` words. A node fills in its own, and no word is less than zero.
template <typename Word>
std::vector<std::uint64_t> from_all_ranks(Group& team, int ranks, int first_rank, const std::vector<Replayed>& runs,
                                          std::size_t each, Word word) {
  std::vector<std::uint64_t> words(ranks * each);
  for (std::size_t index = 0; index < runs.size() * each; ++index)
    words[first_rank * each + index] = word(runs[index / each], index % each);
  return greatest_of_each(team, std::move(words));
}

std::optional<int> stray_replica(const Layout& layout, const std::vector<std::uint64_t>& weights) {
  for (int rank = 0; rank < layout.ranks(); ++rank) {
    Seat first = layout.seat_of(rank);
    first.data.index = 0;
    if (weights[rank] != weights[layout.rank_of(first)]) return rank;
  }
  return std::nullopt;
}

// The digests of what a rank sent less those of what it received. Over all ranks they cancel.
std::uint64_t balance_of(const Training& training) {
  std::uint64_t balance = 0;
  for (const Waypoint& waypoint : training.trail) {
    if (waypoint.provenance == Provenance::sent) balance += waypoint.digest;
    if (waypoint.provenance == Provenance::received) balance -= waypoint.digest;
  }
  return balance;
}

}  // namespace

void comparison(Measurement& view, Group& team, const Layout& layout, int first_rank,
                const std::vector<Replayed>& runs) {
  const auto gather = [&](std::size_t each, auto word) {
    return from_all_ranks(team, layout.ranks(), first_rank, runs, each, word);
  };
  std::vector<double> losses(runs.front().first.steps.size());
  const auto parts = gather(losses.size(), [](const Replayed& run, std::size_t step) {
    return std::bit_cast<std::uint64_t>(run.first.steps[step].loss);
  });
  for (std::size_t index = 0; index < parts.size(); ++index)
    losses[index % losses.size()] += std::bit_cast<double>(parts[index]);
  const auto weights = gather(1, [](const Replayed& run, std::size_t) { return run.first.trail.back().digest; });
  const auto first = gather(1, [](const Replayed& run, std::size_t) { return balance_of(run.first); });
  const auto replay = gather(1, [](const Replayed& run, std::size_t) { return balance_of(run.replay); });
  std::optional<Provenance> difference;
  for (const Replayed& run : runs) {
    if (const auto own = run.first_difference()) difference = std::max(difference, std::optional(own->provenance));
  }
  difference = greatest(team, difference);

  note_times(view, runs.front());
  conclude_losses(view, losses);
  if (view.outcome != Outcome::verified || difference >= Provenance::computed) return;
  if (const auto stray = stray_replica(layout, weights)) {
    view.outcome = Outcome::wrong;
    view.detail = fmt::format("rank {} ends with other weights than the first replica", *stray);
  } else if (std::reduce(first.begin(), first.end()) != 0 || std::reduce(replay.begin(), replay.end()) != 0) {
    view.outcome = Outcome::wrong;
    view.detail = "a stage received other bits than were sent";
  } else if (difference) {
    // NVLS need not sum in a fixed order. The next stage is then sent other bits, and rightly receives them.
    view.figures["unrepeatable_sums"] = 1;
  }
}

}  // namespace sanity::probes
