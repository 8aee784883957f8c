#include "core/judge.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "core/catalogue.hpp"
#include "core/peers.hpp"

namespace sanity {
namespace {

struct OutcomeRule {
  Verdict verdict;
  std::string_view lead;
};

// In the order of Outcome.
constexpr auto outcome_rules = std::to_array<OutcomeRule>({
    {Verdict::pass, ""},
    {Verdict::fault, "wrong result: "},
    {Verdict::fault, "hung "},
    {Verdict::fault, "failed: "},
    {Verdict::inconclusive, ""},
    {Verdict::skipped, ""},
});

std::optional<double> figure_of(const Measurement& measurement) {
  const auto found = measurement.figures.find(std::string(find_check(measurement.check).figure));
  const bool usable = measurement.outcome == Outcome::verified && found != measurement.figures.end() &&
                      std::isfinite(found->second) && found->second > 0;
  return usable ? std::optional(found->second) : std::nullopt;
}

Finding from_outcome(const Measurement& measurement) {
  const OutcomeRule& rule = outcome_rules.at(static_cast<std::size_t>(measurement.outcome));
  Finding finding{.check = measurement.check,
                  .node = measurement.node,
                  .device = measurement.device.label,
                  .verdict = rule.verdict,
                  .summary = std::string(rule.lead) + measurement.detail,
                  .value = figure_of(measurement),
                  .drill = measurement.drill};
  if (finding.value) {
    finding.summary = fmt::format("{} {}", format_figure(*finding.value), find_check(measurement.check).unit);
  } else if (finding.verdict == Verdict::pass) {
    finding.verdict = Verdict::inconclusive;
    finding.summary = "no work was measured";
  } else if (measurement.outcome == Outcome::hung && measurement.shared) {
    finding.verdict = Verdict::inconclusive;
    finding.summary = "stalled while another process used the device";
  }
  return finding;
}

// Devices with the same key should give the same bits; with the same limits too, the same speed.
using Likeness = std::tuple<std::string, std::string, std::string, std::string>;

Likeness same_bits(const Measurement& measurement) {
  return {measurement.check, measurement.device.model, measurement.workload, ""};
}

Likeness same_speed(const Measurement& measurement) {
  return {measurement.check, measurement.device.model, measurement.workload, measurement.limits};
}

void judge_speed(Finding& finding, const Measurement& measurement, const SpeedPeers& peers,
                 const Thresholds& thresholds) {
  const double value = *finding.value;
  const double floor =
      measurement.limits.empty() ? gemm_floor(measurement.device, thresholds.gemm_floors).value_or(0) : 0;
  const bool cpu = measurement.device.kind == DeviceKind::cpu;
  const double tolerance = (cpu ? thresholds.cpu_tolerance_percent : thresholds.gpu_tolerance_percent) / 100;
  const auto standing = measurement.shared ? peers.rank_outsider(value, tolerance) : peers.rank(value, tolerance);
  if (floor > 0) finding.references.push_back({"floor", floor});
  if (standing) finding.references.push_back({"peers", standing->reference});

  const bool behind = standing && standing->behind;
  const bool outvoted = behind && standing->peers >= 2;
  if (outvoted || value < floor) {
    const Reference& missed = outvoted ? finding.references.back() : finding.references.front();
    finding.summary = fmt::format("slow {}, {} {}", finding.summary, missed.kind, format_figure(missed.value));
    finding.verdict = measurement.shared || measurement.unconfirmed ? Verdict::inconclusive : Verdict::slow;
    if (measurement.shared) {
      finding.summary += ", while another process used the device";
    } else if (measurement.unconfirmed) {
      finding.summary += ", but no clean retest confirms it";
    }
  } else if (behind) {
    finding.verdict = Verdict::warn;
    finding.summary += fmt::format(", well below its only peer's {}", format_figure(standing->reference));
  } else if (floor == 0) {
    finding.summary += measurement.limits.empty() ? " (no floor is known for this model)"
                                                  : fmt::format(" (no floor applies: {})", measurement.limits);
  }
}

void judge_bits(Finding& finding, const Measurement& measurement, const DigestVote& vote) {
  if (vote.outvoted(measurement.digest)) {
    finding.verdict = Verdict::fault;
    finding.summary = fmt::format("wrong result: differs from {} like devices", vote.majority());
  } else if (vote.undecided() && finding.verdict == Verdict::pass) {
    finding.verdict = Verdict::warn;
    finding.summary = "its result differs from a like device's, and no majority says which is right";
  }
}

// Every node sees a collective fail, whichever of them caused it, so the finding names none.
Finding judge_collective(const std::vector<const Measurement*>& views) {
  Findings seen;
  std::string drill;
  for (const Measurement* view : views) {
    seen.push_back(from_outcome(*view));
    if (!view->drill.empty()) drill = view->drill;
  }
  // A node whose checker failed leaves the others hanging or cut off; only a wrong result stands on its own.
  const auto weight = [&](const Finding& finding) {
    const Outcome outcome = views[&finding - seen.data()]->outcome;
    return std::tuple(outcome == Outcome::wrong, finding.verdict == Verdict::inconclusive, finding.verdict,
                      -finding.value.value_or(0));
  };
  Finding worst = *std::ranges::max_element(seen, {}, weight);
  if (worst.value) {
    const auto& figures = views.front()->figures;
    const bool cpu = views.front()->device.kind == DeviceKind::cpu;
    if (figures.contains("ranks") && figures.contains("bytes")) {
      worst.summary += fmt::format(" over {} {} at {:g} MiB", figures.at("ranks"), cpu ? "CPU ranks" : "GPUs",
                                   figures.at("bytes") / (1 << 20));
    }
  } else if (worst.verdict == Verdict::inconclusive && views.size() > 1) {
    worst.summary += " (on " + worst.node + ")";
  }
  worst.node.clear();
  worst.drill = drill;
  return worst;
}

bool is_damning(const Measurement& measurement) {
  return from_outcome(measurement).verdict == Verdict::fault;
}

}  // namespace

Findings judge(const Measurements& measurements, const Thresholds& thresholds) {
  std::map<std::string, std::vector<const Measurement*>> collectives;
  std::vector<const Measurement*> own;
  std::map<Likeness, std::vector<double>> speeds;
  std::map<Likeness, DigestVote> votes;
  for (const Measurement& measurement : measurements) {
    const bool collective = find_check(measurement.check).kind == CheckKind::communication;
    (collective ? collectives[measurement.check] : own).push_back(&measurement);
    const auto figure = figure_of(measurement);
    if (collective || !figure) continue;
    if (!measurement.shared) speeds[same_speed(measurement)].push_back(*figure);
    if (!measurement.digest.empty()) votes[same_bits(measurement)].add(measurement.digest);
  }
  std::map<Likeness, SpeedPeers> peers;
  for (auto& [likeness, figures] : speeds) peers.emplace(likeness, SpeedPeers(std::move(figures)));

  Findings findings;
  for (const Measurement* measurement : own) {
    Finding& finding = findings.emplace_back(from_outcome(*measurement));
    if (!finding.value) continue;
    judge_speed(finding, *measurement, peers[same_speed(*measurement)], thresholds);
    if (!measurement->digest.empty()) judge_bits(finding, *measurement, votes[same_bits(*measurement)]);
  }
  for (const auto& [check, views] : collectives) findings.push_back(judge_collective(views));
  return findings;
}

std::vector<std::string> checks_to_retest(const Findings& findings) {
  std::vector<std::string> names;
  for (const Finding& finding : findings) {
    if (finding.verdict == Verdict::slow) names.push_back(finding.check);
  }
  return expand_checks(names);
}

Measurements merge_retest(Measurements first, const Measurements& retest) {
  std::map<std::tuple<std::string, std::string, std::string>, const Measurement*> again;
  for (const Measurement& second : retest) again[{second.check, second.node, second.device.label}] = &second;
  std::set<std::string> retested;
  for (const Measurement& second : retest) retested.insert(second.check);

  for (Measurement& kept : first) {
    if (is_damning(kept) || !retested.contains(kept.check)) continue;
    // A worker that fails before it finds the devices reports once for the whole node.
    auto found = again.find({kept.check, kept.node, kept.device.label});
    if (found == again.end()) found = again.find({kept.check, kept.node, ""});
    const auto before = figure_of(kept);
    const auto after = found == again.end() ? std::nullopt : figure_of(*found->second);
    if (found != again.end() && (!before || is_damning(*found->second))) {
      kept = *found->second;
      kept.unconfirmed = !before;
    } else if (before && !after) {
      kept.unconfirmed = true;
    } else if (before) {
      // The better figure stands, but so does whatever excuses the other.
      const Measurement& second = *found->second;
      const bool doubtful = kept.shared || second.shared || kept.limits != second.limits;
      const bool same_result = kept.workload != second.workload || kept.digest == second.digest;
      if (*after > *before) kept = second;
      kept.figures["other_run"] = std::min(*before, *after);
      kept.unconfirmed = doubtful;
      if (!same_result) {
        kept.outcome = Outcome::wrong;
        kept.detail = "the retest gave other bits than the first run";
      }
    }
  }
  return first;
}

std::string format_figure(double value) {
  const int magnitude = value > 0 ? static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(2 - magnitude, 0, 6));
}

}  // namespace sanity
