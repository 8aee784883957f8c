#include <fmt/core.h>

#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/verifier.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/transport/schedule.hpp"

namespace sanity {
namespace {

// Many full frames, since a path with the wrong MTU passes small ones.
constexpr std::size_t greeting_elements = 16 << 10;

std::string list_names(const Group& team, std::vector<int> ranks) {
  constexpr std::size_t most = 4;
  if (ranks.size() > most) return fmt::format("all {} other nodes", ranks.size());
  std::ranges::sort(ranks);
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) names.push_back(team.name(rank));
  return join(names);
}

}  // namespace

void check_connectivity(Probe& probe, const Venue& venue) {
  Group& team = venue.team;
  if (team.size() < 2) {
    probe.not_applicable("a single node has nobody to reach");
    return;
  }
  Audit audit(probe, static_cast<int>(venue.exchanger.devices().size()));
  prepare_together(team, [&] {
    venue.exchanger.allocate(greeting_elements, 1);
    probe.on_device(waiting_for_others);
  });

  audit.conclude([&] {
    venue.exchanger.connect(team);
    std::vector<int> reached;
    for (const std::vector<int>& round : contacts(team.size(), team.rank())) {
      std::vector<Operation> batch;
      for (const int peer : round) {
        batch.push_back({.phase = "the exchange with " + team.name(peer),
                         .collective = Collective::swap,
                         .elements = greeting_elements,
                         .peer = peer});
        audit.plant(batch.back(), static_cast<int>(batch.size()) - 1, static_cast<int>(round.size()));
        reached.push_back(peer);
      }
      audit.note(batch, venue.exchanger.run(team, batch));
      probe.on_device(waiting_for_others);
      meet(team);
    }
    probe.result.detail = fmt::format("reached {}; {}", list_names(team, reached), note_transport(probe, venue));
  });
}

}  // namespace sanity
