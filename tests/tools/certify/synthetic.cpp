#include "tests/tools/certify/synthetic.hpp"

#include "kernels/patterns.hpp"
#include "probes/checks/endurance/curve_figures.hpp"
#include "probes/transport/schedule.hpp"

namespace sanity::certify {
namespace {

std::string modelled_name(int rank) {
  return "n" + std::to_string(rank + 1);
}

// Within 1% of 1, and the same on every run.
double scatter(int stream, int index) {
  return 0.99 + static_cast<double>(kernels::patterns::noise(stream, index) % 1000) / 50'000;
}

probes::Curve recorded(const ModelledGpu& gpu, double seconds) {
  probes::CurveRecorder recorder(seconds);
  model_burn(gpu, seconds, [&](const probes::CurvePoint& sample) { recorder.add(sample); });
  recorder.finish();
  return recorder.curve();
}

Measurement modelled_view(const std::string& check, int rank, std::map<std::string, double> figures) {
  return {.check = check,
          .node = modelled_name(rank),
          .outcome = Outcome::verified,
          .figures = std::move(figures),
          .seconds = 30};
}

void add_burns(Evidence& evidence, int rank, int gpus, const probes::Curve& usual) {
  for (int slot = 0; slot < gpus; ++slot) {
    const std::string label = "gpu" + std::to_string(slot);
    probes::Curve& curve = evidence.nodes[modelled_name(rank)].curves[label] = usual;
    for (probes::CurvePoint& point : curve) {
      point.set(probes::Channel::tflops, point[probes::Channel::tflops] * scatter(rank, slot));
      point.set(probes::Channel::celsius,
                point[probes::Channel::celsius] * scatter(rank, slot + gpus) + slot % 2 * 4 + rank % 8 * 0.4);
    }
    Measurement& own = evidence.burn.emplace_back(modelled_view("burn", rank, {{"tflops", 680 * scatter(rank, slot)}}));
    own.own = true;
    own.device = {DeviceKind::cuda, label, "NVIDIA H100 80GB HBM3", "GPU-" + own.node + label};
  }
}

void add_network(Evidence& evidence, int rank, const probes::Draw& draw) {
  Measurement& view =
      evidence.pairings.emplace_back(modelled_view("allreduce", rank, {{"busbw_gb_per_s", 350}, {"latency_us", 90}}));
  for (int round = 0; round < std::min(8, draw.rounds()); ++round) {
    const auto match = draw.match(rank, round);
    if (!match) continue;
    const auto rate = std::llround(3.6e8 * scatter(round, match->table));
    view.readings.push_back({modelled_name(match->partner),
                             {{"round", round},
                              {"latency_ns", rank / 32 == match->partner / 32 ? 30'000 : 36'000},
                              {"kb_per_s", rate},
                              {"best_kb_per_s", rate}}});
    if (round == 0) view.readings.back().numbers["quiet_kb_per_s"] = 370'000'000;
  }
  evidence.load.views.push_back(modelled_view("alltoall", rank, {{"busbw_gb_per_s", 45}}));
}

void add_storage(Evidence& evidence, int rank, int nodes) {
  const auto total = [](int writers) { return std::min(5.0 * writers, 600.0); };
  const double own = total(nodes) / nodes * scatter(rank, 99);
  std::map<std::string, double> figures{{"gb_per_s", total(nodes)},   {"read_gb_per_s", total(nodes)},
                                        {"node_write_gb_per_s", own}, {"node_read_gb_per_s", own},
                                        {"create_p99_ms", 2.5},       {"variation_percent", 4}};
  for (int writers = 1; writers < nodes; writers *= 2)
    figures["gb_per_s_from_" + std::to_string(writers)] = total(writers);
  evidence.storage.push_back(modelled_view("storage", rank, figures));
}

}  // namespace

void model_burn(const ModelledGpu& gpu, double length, const std::function<void(const probes::CurvePoint&)>& sample) {
  using enum probes::Channel;
  constexpr double limit = 87;
  for (int step = 0; step < 2 * length; ++step) {
    const double begin = step / 2.0;
    const double unchecked = gpu.heats_to_celsius - (gpu.heats_to_celsius - 35) * std::exp(-begin / 30);
    const double pace = 1 - 0.02 * std::max(0.0, unchecked - limit);
    probes::CurvePoint point;
    point.set(probes::Channel::seconds, begin + 0.5);
    point.set(tflops, gpu.tflops * pace * (1 + 0.03 * std::sin(5 * begin)));
    if (step % 4 == 3) point.set(memory_gb_per_s, 3100);
    point.set(celsius, std::min(unchecked, limit));
    point.set(headroom_celsius, limit - point[celsius]);
    point.set(watts, 695 * pace);
    point.set(limit_watts, 700);
    point.set(sm_mhz, 1500 * pace);
    point.set(throttled_percent, unchecked > limit ? 100 : 0);
    point.set(slowdown_percent, 0);
    point.set(sm_active_percent, 98);
    point.set(tensor_active_percent, 88);
    point.set(kernel_running_percent, 100);
    point.set(ecc_corrected, std::floor(gpu.ecc_per_second * begin));
    point.set(ecc_uncorrected, 0);
    sample(point);
  }
}

Evidence healthy_evidence(int nodes, int gpus, double burn_seconds) {
  Evidence evidence{
      .job = "4711", .started = 1'790'000'000, .seconds = burn_seconds + 240, .burn_seconds = burn_seconds};
  const probes::Curve usual = recorded({}, burn_seconds);
  const probes::Draw draw(nodes, 1);
  for (int rank = 0; rank < nodes; ++rank) {
    evidence.nodes[modelled_name(rank)] = {
        .place = {"r" + std::to_string(rank / 8 + 1), rank % 8 + 1, "leaf" + std::to_string(rank / 32 + 1)},
        .inlet_celsius = 22};
    add_burns(evidence, rank, gpus, usual);
    add_network(evidence, rank, draw);
    add_storage(evidence, rank, nodes);
  }
  return evidence;
}

void replace_burn(Evidence& evidence, const std::string& node, const std::string& device, const ModelledGpu& gpu) {
  const probes::Curve& curve = evidence.nodes.at(node).curves.at(device) = recorded(gpu, evidence.burn_seconds);
  for (Measurement& own : evidence.burn) {
    if (own.node == node && own.device.label == device) own.figures = probes::figures_of_burn(curve);
  }
}

void slow_down_link(Evidence& evidence, const std::string& node, int times) {
  for (Measurement& view : evidence.pairings) {
    for (Reading& pair : view.readings) {
      for (auto& [key, number] : pair.numbers) {
        if ((view.node == node || pair.subject == node) && key.ends_with("kb_per_s")) number /= times;
      }
    }
  }
}

void slow_down_disk(Evidence& evidence, const std::string& node, int times) {
  std::ranges::find(evidence.storage, node, &Measurement::node)->figures.at("node_write_gb_per_s") /= times;
}

}  // namespace sanity::certify
