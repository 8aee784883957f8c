#include <fmt/format.h>

#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/message_size.hpp"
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

// In an all-to-all NCCL connects every GPU to every other, with some 16 descriptors for each.
// So it runs in blocks. Of k blocks each takes every k-th node, so that the traffic still crosses the spine.
constexpr int most_gpus_in_a_block = 128;
constexpr int most_nodes_in_a_block = 32;
// A party that is slower than this has all its bandwidth at the smallest default size, and would be long over more.
constexpr double least_gb_per_s_for_more = 8;

// One node's part in one check.
class BandwidthRun {
 public:
  BandwidthRun(Probe& probe, const CollectiveContext& context)
      : probe_(probe),
        context_(context),
        team_(context.team),
        exchanger_(context.exchanger),
        kind_(*std::ranges::find(kinds, probe.result.check, &Kind::check)),
        series_(kind_.series),
        verifier_(probe, static_cast<int>(exchanger_.devices().size())) {}

  void run() {
    agree_on_series();
    prepare_together(team_, [&] {
      if (series_.elements == 0) throw std::runtime_error("the settings leave nothing to exchange");
      const auto ranks = static_cast<std::size_t>(exchanger_.ranks(team_));
      exchanger_.allocate(std::max({series_.elements, small_elements, ranks}), series_.lanes);
      probe_.on_device(waiting_for_others);
    });
    verifier_.conclude([&] { measure(); });
  }

 private:
  std::int64_t setting(std::string_view name, std::int64_t otherwise) const {
    return probe_.setting(fmt::format("{}.{}", kind_.settings, name), otherwise);
  }
  Stopwatch stopwatch(Group& party, const Series& series) {
    return {probe_, team_, party, exchanger_, verifier_, series};
  }

  void agree_on_series() {
    const Wiring& wiring = probe_.result.wiring;
    const std::hash<std::string> digest;
    const std::string hardware = fmt::format("{}|{}|{}|{}|{}|{}", probe_.result.device.model, probe_.result.limits,
                                             wiring.gpus, wiring.gpu_set, wiring.nvswitch, wiring.rails_gb_per_s);
    places_ = gather_all(team_, Placement{digest(hardware), digest(wiring.clique), digest(wiring.leaf)});
    // A node that has others of its clique is paired with one of those.
    const auto in_clique = std::ranges::count(places_, digest(wiring.clique), &Placement::clique);
    const bool on_nvlink = team_.size() == 1 || (!wiring.clique.empty() && in_clique > 1);
    const std::int64_t bytes = -greatest(team_, -message_bytes(wiring, on_nvlink, exchanger_.default_bytes()));
    series_.elements = setting("size", bytes / series_.lanes) / sizeof(float);
    series_.iterations = static_cast<int>(setting("iterations", 0));
  }

  Group own_block() const {
    if (series_.collective != Collective::alltoall) return team_;
    const int gpus_each = (exchanger_.ranks(team_) + team_.size() - 1) / team_.size();
    const int most = std::clamp(most_gpus_in_a_block / gpus_each, 4, most_nodes_in_a_block);
    return team_.among(block_of(team_.size(), team_.rank(), most));
  }

  bool needs_network(const Group& party) const {
    const auto is_elsewhere = [&](int rank) { return places_[rank].clique != places_[team_.rank()].clique; };
    return party.size() > 1 &&
           (probe_.result.wiring.clique.empty() || std::ranges::any_of(party.members(), is_elsewhere));
  }

  // The wiring says what could be, and a trial at the smallest size what is.
  Series series_for(Group& party) {
    Series trial = series_;
    trial.elements = exchanger_.default_bytes() / series_.lanes / sizeof(float);
    if (setting("size", 0) > 0 || series_.elements <= trial.elements) return series_;
    trial.iterations = 3;
    const bool slow = stopwatch(party, trial).bandwidth().best_gb_per_s < least_gb_per_s_for_more;
    trial.iterations = series_.iterations;
    return anyone(party, slow || (needs_network(party) && chosen_transport() == Transport::tcp)) ? trial : series_;
  }

  // Between two nodes NCCL's trees send half of what a ring sends, so NVLink limits them and a slow rail hardly shows.
  // Its all-gather is always a ring, and needs no communicator of its own.
  Link link_in(Group& pair, Series series, const Bandwidth& found) {
    Link link{.peer = pair.name(pair.around(1)), .gb_per_s = found.best_gb_per_s};
    if (kind_.check != "allreduce" || exchanger_.ranks(pair) == 2 || !needs_network(pair)) return link;
    if (anyone(pair, probe_.result.wiring.rails == 0 || chosen_transport() == Transport::tcp)) return link;
    series.noun = "ring";
    series.collective = Collective::allgather;
    link.ring_gb_per_s = stopwatch(pair, series).bandwidth().best_gb_per_s;
    return link;
  }

  // One slow node slows a ring evenly, but only one of the pairs.
  void measure_pairs() {
    for (const auto partner : like_partners(places_, team_.rank())) {
      if (partner) {
        Group pair = team_.pair_with(*partner);
        const Series series = series_for(pair);
        probe_.result.links.push_back(link_in(pair, series, stopwatch(pair, series).bandwidth()));
      }
      stand_by(probe_, team_);
    }
  }

  void measure() {
    Group party = own_block();
    const Series series = series_for(party);
    Stopwatch whole = stopwatch(party, series);
    const Latency latency = whole.latency();
    const Bandwidth bandwidth = whole.bandwidth();
    if (party.size() < team_.size()) stand_by(probe_, team_);
    if (team_.size() == 2) probe_.result.links = {link_in(team_, series, bandwidth)};
    if (probe_.setting(pairings_setting, 0) > 0) {
      measure_pairings(probe_, context_, verifier_, series);
    } else if (team_.size() > 2) {
      measure_pairs();
    }

    auto& figures = probe_.result.figures;
    figures = {{"busbw_gb_per_s", bandwidth.median_gb_per_s},
               {"bytes", static_cast<double>(series.elements * sizeof(float))},
               {"ranks", exchanger_.ranks(team_)},
               {"latency_us", latency.median_us},
               {"latency_spread_us", latency.spread_us}};
    if (series.elements != series_.elements)
      figures["planned_bytes"] = static_cast<double>(series_.elements * sizeof(float));
    if (party.size() < team_.size()) figures["block_ranks"] = exchanger_.ranks(party);
    probe_.result.detail = note_transport(probe_, context_);
    probe_.result.workload = "fp32, " + exchanger_.transport().library;
  }

  Probe& probe_;
  const CollectiveContext& context_;
  Group& team_;
  Exchanger& exchanger_;
  const Kind& kind_;
  Series series_;  // as planned
  Verifier verifier_;
  std::vector<Placement> places_;  // by rank
};

}  // namespace

void check_bandwidth(Probe& probe, const CollectiveContext& context) {
  if (context.exchanger.ranks(context.team) < 2) {
    probe.not_applicable("a single rank has nothing to exchange");
    return;
  }
  BandwidthRun(probe, context).run();
}

}  // namespace sanity::probes
