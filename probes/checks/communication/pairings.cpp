#include "probes/checks/communication/pairings.hpp"

#include <cmath>

#include "probes/transport/schedule.hpp"

namespace sanity::probes {

void measure_pairings(Probe& probe, const CollectiveContext& context, Verifier& verifier, const Series& series) {
  Group& team = context.team;
  if (team.size() < 2) return;
  const Draw draw(team.size(), static_cast<unsigned>(probe.setting(draw_seed_setting, 0)));
  const auto play = [&](const std::optional<Draw::Match>& match, const std::function<void(Stopwatch&)>& time) {
    if (match) {
      Group pair = team.pair_with(match->partner);
      Stopwatch stopwatch(probe, team, pair, context.exchanger, verifier, series);
      time(stopwatch);
    }
    stand_by(probe, team);
  };

  // A thousand nodes cannot go pair by pair, so "quiet" is an eighth of the traffic at most.
  const int shifts = team.size() < 4 ? 0 : std::min(8, (team.size() + 1) / 2);
  for (int round = 0; round < std::min<std::int64_t>(draw.rounds(), probe.setting(pairings_setting, 0)); ++round) {
    const auto match = draw.match(team.rank(), round);
    std::map<std::string, std::int64_t> numbers{{"round", round}};
    play(match, [&](Stopwatch& stopwatch) {
      numbers["latency_ns"] = std::llround(1e3 * stopwatch.latency().median_us);
      const Bandwidth busy = stopwatch.bandwidth();
      numbers["best_kb_per_s"] = std::llround(1e6 * busy.best_gb_per_s);
      numbers["kb_per_s"] = std::llround(1e6 * busy.median_gb_per_s);
    });
    for (int shift = 0; round == 0 && shift < shifts; ++shift) {
      play(match && match->table % shifts == shift ? match : std::nullopt, [&](Stopwatch& stopwatch) {
        numbers["quiet_kb_per_s"] = std::llround(1e6 * stopwatch.bandwidth().median_gb_per_s);
      });
    }
    if (match) probe.result.readings.push_back({team.name(match->partner), numbers});
  }
}

}  // namespace sanity::probes
