#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/pairings.hpp"
#include "probes/checks/communication/series.hpp"
#include "probes/transport/collectives.hpp"
#include "probes/transport/schedule.hpp"

namespace sanity::probes {
namespace {

struct Kind {
  std::string_view check;
  std::string_view settings;
  Series series;
};

constexpr auto kinds = std::to_array<Kind>({
    {"allreduce", "allreduce", {"all-reduce", Collective::allreduce}},
    {"allgather", "allgather", {"all-gather", Collective::allgather}},
    {"alltoall", "alltoall", {"all-to-all", Collective::alltoall}},
    {"multi-allreduce", "multi-allreduce", {"multi-all-reduce", Collective::allreduce, 4}},
    {one_rail_check, "rails", {"all-reduce", Collective::allreduce}},
});

Series series_for(const Probe& probe, const Exchanger& exchanger) {
  const Kind& kind = *std::ranges::find(kinds, probe.result.check, &Kind::check);
  const std::string prefix(kind.settings);
  Series series = kind.series;
  series.elements = probe.setting(prefix + ".size", exchanger.default_bytes() / series.lanes) / sizeof(float);
  series.iterations = static_cast<int>(probe.setting(prefix + ".iterations", 0));
  if (series.elements == 0) throw std::runtime_error("the settings leave nothing to exchange");
  return series;
}

// One slow node slows a ring evenly, but only one of the pairs.
void measure_pairs(Probe& probe, const CollectiveContext& context, Verifier& verifier, const Series& series) {
  for (const auto partner : partners(context.team.size(), context.team.rank())) {
    if (partner) {
      Group pair = context.team.pair_with(*partner);
      const Bandwidth found = Stopwatch(probe, context.team, pair, context.exchanger, verifier, series).bandwidth();
      probe.result.links.push_back({.peer = context.team.name(*partner), .gb_per_s = found.best_gb_per_s});
    }
    stand_by(probe, context.team);
  }
}

}  // namespace

void check_bandwidth(Probe& probe, const CollectiveContext& context) {
  Group& team = context.team;
  Exchanger& exchanger = context.exchanger;
  const int ranks = exchanger.ranks(team);
  if (ranks < 2) {
    probe.not_applicable("a single rank has nothing to exchange");
    return;
  }
  const Series series = series_for(probe, exchanger);
  Verifier verifier(probe, static_cast<int>(exchanger.devices().size()));
  prepare_together(team, [&] {
    exchanger.allocate(std::max<std::size_t>({series.elements, small_elements, static_cast<std::size_t>(ranks)}),
                       series.lanes);
    probe.on_device(waiting_for_others);
  });

  verifier.conclude([&] {
    Stopwatch stopwatch(probe, team, team, exchanger, verifier, series);
    const Latency latency = stopwatch.latency();
    const Bandwidth bandwidth = stopwatch.bandwidth();
    if (team.size() == 2)
      probe.result.links = {{.peer = team.name(team.around(1)), .gb_per_s = bandwidth.best_gb_per_s}};
    if (probe.setting(pairings_setting, 0) > 0) {
      measure_pairings(probe, context, verifier, series);
    } else if (team.size() > 2) {
      measure_pairs(probe, context, verifier, series);
    }

    probe.result.figures = {{"busbw_gb_per_s", bandwidth.median_gb_per_s},
                            {"bytes", static_cast<double>(series.elements * sizeof(float))},
                            {"ranks", ranks},
                            {"latency_us", latency.median_us},
                            {"latency_spread_us", latency.spread_us}};
    probe.result.detail = note_transport(probe, context);
    probe.result.workload = "fp32, " + exchanger.transport().library;
  });
}

}  // namespace sanity::probes
