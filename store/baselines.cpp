#include "store/baselines.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "base/system_files.hpp"
#include "core/catalogue/catalogue.hpp"

namespace sanity::store {
namespace {

constexpr std::size_t fewest_runs = 5;
constexpr std::size_t fewest_network_runs = 3;  // root seldom runs a collective
constexpr std::size_t frozen_runs = 10;
constexpr int fewest_digest_runs = 3;
constexpr std::size_t most_baselines = 256;

// A fault anywhere on the node, or a warning about the device, may be the cause of a low figure.
bool is_healthy(const Measurement& measurement, const Findings& findings) {
  return !measurement.unconfirmed && std::ranges::none_of(findings, [&](const Finding& finding) {
    const bool own = finding.device == measurement.device.label && finding.check == measurement.check;
    return is_failure(finding.verdict) || (own && finding.verdict != Verdict::pass);
  });
}

Baseline& use_baseline(Baselines& baselines, const BaselineKey& series, std::int64_t today) {
  const auto found = std::ranges::find(baselines, series, &Baseline::series);
  Baseline& baseline = found != baselines.end() ? *found : baselines.emplace_back(Baseline{.series = series});
  baseline.used_on_day = std::max(baseline.used_on_day, today);
  return baseline;
}

// A run that differs from an established digest fails, unless the fleet or a like GPU bears it out.
void learn_digest(Baseline& baseline, const std::string& digest) {
  baseline.digest_runs = baseline.digest == digest ? std::min(baseline.digest_runs + 1, fewest_digest_runs) : 1;
  baseline.digest = digest;
}

}  // namespace

std::string identity_of(const Measurement& measurement) {
  const Device& device = measurement.device;
  if (is_gpu(device.kind) || !device.uuid.empty()) return device.uuid;
  return device.label.empty() ? "" : "cpu:" + measurement.node + ":" + device.model;
}

std::string gpu_driver(const Measurements& measurements, const fs::path& sysroot) {
  for (const Measurement& measurement : measurements) {
    if (measurement.check != "gpu") continue;
    for (const Reading& gpu : measurement.readings) {
      if (gpu.facts.contains("uuid") && gpu.facts.contains("driver")) return gpu.facts.at("driver");
    }
  }
  return first_line(sysroot / "sys/module/nvidia/version");
}

BaselineKey series_of(const Measurement& measurement, const std::string& driver) {
  return {identity_of(measurement), measurement.check, measurement.workload,
          is_gpu(measurement.device.kind) ? driver : "", measurement.limits};
}

std::optional<double> own_figure(const Measurement& measurement) {
  // A model's few steps run faster on a rested GPU than after other checks, so only its peers are a fair reference.
  const CheckKind kind = find_check(measurement.check).kind;
  const bool own = kind != CheckKind::passive && kind != CheckKind::model && !is_view(measurement) &&
                   !identity_of(measurement).empty() && is_fresh(measurement) && !measurement.shared;
  return own ? figure_of(measurement) : std::nullopt;
}

std::optional<double> baseline_of(const Baselines& baselines, const BaselineKey& series) {
  const auto found = std::ranges::find(baselines, series, &Baseline::series);
  const std::size_t fewest = is_network_series(series) ? fewest_network_runs : fewest_runs;
  if (found == baselines.end() || found->runs.size() < fewest) return std::nullopt;
  return median(found->runs);
}

std::optional<BaselineKey> digest_series_of(const Measurement& measurement, const std::string& driver) {
  if (measurement.check != "gemm" || measurement.outcome != Outcome::verified || measurement.digest.empty() ||
      !is_gpu(measurement.device.kind) || measurement.device.uuid.empty() || driver.empty())
    return std::nullopt;
  BaselineKey series = series_of(measurement, driver);
  series.limits.clear();
  return series;
}

std::string established_digest(const Baselines& baselines, const BaselineKey& series) {
  const auto found = std::ranges::find(baselines, series, &Baseline::series);
  return found != baselines.end() && found->digest_runs >= fewest_digest_runs ? found->digest : "";
}

bool is_fresh(const Measurement& measurement) {
  return measurement.drill.empty() && !measurement.figures.contains(reused_figure);
}

Baselines learn(Baselines baselines, const Record& record, const std::string& driver, std::int64_t used_since) {
  if (record.repaired) baselines.clear();
  const std::int64_t today = record.time / seconds_per_day;
  for (const Measurement& measurement : record.measurements) {
    if (measurement.node != record.node) continue;
    const auto series = digest_series_of(measurement, driver);
    if (series && is_fresh(measurement) && !is_failure(overall(record.findings)))
      learn_digest(use_baseline(baselines, *series, today), measurement.digest);
    const auto figure = own_figure(measurement);
    if (!figure) continue;
    Baseline& baseline = use_baseline(baselines, series_of(measurement, driver), today);
    if (baseline.runs.size() < frozen_runs && is_healthy(measurement, record.findings))
      baseline.runs.push_back(*figure);
  }
  const std::int64_t oldest = used_since / seconds_per_day;
  std::erase_if(baselines, [&](const Baseline& baseline) { return baseline.used_on_day < oldest; });
  if (baselines.size() > most_baselines) {
    // A user can make any number of series with --gpu-freq, and those must not push out the ordinary ones.
    std::ranges::stable_sort(baselines, std::greater(), [](const Baseline& baseline) {
      return std::tuple(!is_network_series(baseline.series), baseline.series.limits.empty(), baseline.used_on_day);
    });
    baselines.resize(most_baselines);
  }
  return baselines;
}

}  // namespace sanity::store
