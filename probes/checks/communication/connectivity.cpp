#include <fmt/format.h>

#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/verifier.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/transport/schedule.hpp"

namespace sanity::probes {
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

void check_connectivity(Probe& probe, const CollectiveContext& context) {
  Group& team = context.team;
  if (team.size() < 2) {
    probe.not_applicable("a single node has nobody to reach");
    return;
  }
  Verifier verifier(probe, static_cast<int>(context.exchanger.devices().size()));
  prepare_together(team, [&] {
    context.exchanger.allocate(greeting_elements, 1);
    probe.on_device(waiting_for_others);
  });

  verifier.conclude([&] {
    context.exchanger.connect(team);
    std::vector<int> reached;
    for (const std::vector<int>& round : contacts(team.size(), team.rank())) {
      std::vector<Operation> batch;
      for (const int peer : round) {
        batch.push_back({.phase = "the exchange with " + team.name(peer),
                         .collective = Collective::swap,
                         .elements = greeting_elements,
                         .peer = peer});
        verifier.plant(batch.back(), static_cast<int>(batch.size()) - 1, static_cast<int>(round.size()));
        reached.push_back(peer);
      }
      verifier.note(batch, context.exchanger.run(team, batch));
      probe.on_device(waiting_for_others);
      meet(team);
    }
    probe.result.detail = fmt::format("reached {}; {}", list_names(team, reached), note_transport(probe, context));
  });
}

}  // namespace sanity::probes
