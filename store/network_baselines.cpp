// The baselines of collectives, which belong to a node's GPUs together.
#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/judge/network.hpp"
#include "store/baselines.hpp"

namespace sanity::store {
namespace {

constexpr std::string_view network_prefix = "network:";
constexpr std::size_t best_network_runs = 5;

// The site's settings for its libraries bear on the speed. They may hold secrets, and everyone can read the file.
std::uint32_t digest_of_settings(const std::vector<std::string>& environment) {
  std::uint32_t digest = 2166136261U;  // FNV-1a, which no release of the standard library changes
  for (const char letter : join(environment, "\n")) digest = (digest ^ static_cast<unsigned char>(letter)) * 16777619U;
  return digest;
}

}  // namespace

bool is_network_series(const BaselineKey& series) {
  return series.device.starts_with(network_prefix);
}

std::vector<NetworkFigure> network_figures(const Measurement& view, const std::string& driver,
                                           const std::vector<std::string>& environment) {
  const Wiring& wiring = view.wiring;
  // Over TCP, and beside other jobs, the figure is the host's load as much as the node's health.
  const bool steady = wiring.gpu_set.empty() && wiring.nvlinks + wiring.rails > 0 && view.transport != Transport::tcp;
  if (wiring.identity.empty() || !steady || !figure_of(view) || view.own ||
      find_check(view.check).kind != CheckKind::communication)
    return {};

  std::vector<NetworkFigure> found;
  const auto add = [&](std::string_view company, const std::string& rail, double gb_per_s) {
    const std::string workload =
        fmt::format("{}, {}{}{}, {:.0f} bytes, settings {:08x}", view.workload, company, rail.empty() ? "" : " on ",
                    rail, planned_bytes(view), digest_of_settings(environment));
    found.push_back(
        {{std::string(network_prefix) + wiring.identity, view.check, workload, driver, view.limits}, rail, gb_per_s});
  };
  const auto ranks = view.figures.find("ranks");
  if (view.links.empty() && ranks != view.figures.end() && ranks->second == wiring.gpus)
    add("alone", "", *figure_of(view));
  for (const Link& link : view.links) {
    if (link.peer != view.node) add("in a pair", link.rail, link.wire_gb_per_s());
  }
  return found;
}

Baselines learn_network(Baselines baselines, const Measurements& views, const std::string& driver,
                        const std::vector<std::string>& environment, std::int64_t now) {
  for (const Measurement& view : views) {
    if (view.shared || !view.drill.empty()) continue;
    for (const NetworkFigure& figure : network_figures(view, driver, environment)) {
      const auto known = std::ranges::find(baselines, figure.series, &Baseline::series);
      Baseline& baseline =
          known != baselines.end() ? *known : baselines.emplace_back(Baseline{.series = figure.series});
      baseline.used_on_day = std::max(baseline.used_on_day, now / seconds_per_day);
      baseline.runs.push_back(figure.gb_per_s);
      std::ranges::sort(baseline.runs, std::greater());
      baseline.runs.resize(std::min(baseline.runs.size(), best_network_runs));
    }
  }
  return baselines;
}

}  // namespace sanity::store
