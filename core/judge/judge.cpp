#include "core/judge/judge.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/judge/bits.hpp"
#include "core/judge/network.hpp"
#include "core/judge/peers.hpp"
#include "core/judge/speed_limits.hpp"

namespace sanity::inline core {
namespace {

// Devices with the same key should have the same speed.
using Likeness = std::tuple<std::string, std::string, std::string, std::string>;

Likeness same_speed(const Measurement& measurement) {
  return {measurement.check, measurement.device.model, measurement.workload, measurement.limits};
}

void call_slow(Finding& finding, const Measurement& measurement, const Reference& missed, const SpeedLimits& rule) {
  fall_short(finding, missed);
  if (measurement.unconfirmed) finding.excuse = Excuse::no_retest;
  if (measurement.shared) finding.excuse = Excuse::other_process;
  finding.verdict = finding.excuse == Excuse::none ? Verdict::slow : Verdict::inconclusive;
  if (!rule.drains) finding.verdict = Verdict::warn;
}

void judge_speed(Finding& finding, const Measurement& measurement, const SpeedPeers& peers,
                 const Thresholds& thresholds) {
  const Check& check = find_check(measurement.check);
  const double value = *finding.value;
  const SpeedLimits rule = speed_limits(measurement, thresholds.of(measurement.node));
  const double floor = measurement.limits.empty() ? rule.floor : 0;
  const double baseline = measurement.figures.contains(baseline_figure) ? measurement.figures.at(baseline_figure) : 0;
  const auto standing =
      measurement.shared ? peers.rank_outsider(value, rule.tolerance) : peers.rank(value, rule.tolerance);
  if (floor > 0) finding.references.push_back({ReferenceKind::floor, floor});
  if (standing) finding.references.push_back({ReferenceKind::peers, standing->reference});
  if (baseline > 0) finding.references.push_back({ReferenceKind::baseline, baseline});

  // A baseline can convict, and never acquit: a GPU may have been slow when it was taken.
  const bool behind = standing && standing->shortfall > 0;
  const bool declined = value < baseline * (1 - rule.tolerance / 2);
  if (behind && standing->peers >= 2 && (declined || standing->shortfall > rule.leeway)) {
    call_slow(finding, measurement, {ReferenceKind::peers, standing->reference}, rule);
  } else if (value < floor) {
    call_slow(finding, measurement, {ReferenceKind::floor, floor}, rule);
  } else if (value < baseline * (1 - rule.tolerance)) {
    call_slow(finding, measurement, {ReferenceKind::baseline, baseline}, rule);
  } else if (declined && rule.drains && is_gpu(measurement.device.kind) && !measurement.shared) {
    finding.verdict = Verdict::warn;
    finding.detail +=
        fmt::format(", {:.0f}% below its baseline of {}", 100 * (1 - value / baseline), format_figure(baseline));
  } else if (behind) {
    finding.verdict = Verdict::warn;
    if (measurement.shared) finding.excuse = Excuse::other_process;
    finding.detail += standing->peers == 1
                          ? fmt::format(", well below its only peer's {}", format_figure(standing->reference))
                          : fmt::format(", {:.0f}% below its peers' {}", 100 * (1 - value / standing->reference),
                                        format_figure(standing->reference));
  } else if (check.kind == CheckKind::model) {
    finding.detail += fmt::format(" ({})", measurement.detail);
  } else if (floor == 0 && check.figure.speed.floor == FloorKind::gemm && check.kind == CheckKind::compute) {
    finding.detail += measurement.limits.empty() ? " (no floor is known for this model)"
                                                 : fmt::format(" (no floor applies: {})", measurement.limits);
  }
}

// With nothing else to show, a check's symptoms take the place of its pass.
void add_symptoms(Findings& findings, const Measurement& measurement) {
  const bool eclipsed = std::ranges::any_of(measurement.symptoms, [](const Symptom& symptom) {
    return symptom.verdict != Verdict::skipped || symptom.device.empty();
  });
  if (eclipsed && findings.back().verdict == Verdict::pass) findings.pop_back();
  for (const Symptom& symptom : measurement.symptoms) {
    Finding& finding = findings.emplace_back(from_symptom(measurement, symptom));
    if (finding.verdict == Verdict::slow && (measurement.shared || measurement.unconfirmed))
      finding.verdict = Verdict::inconclusive;
  }
}

// A node that says that it is not ready answers for that itself. It explains all that the others saw but a wrong
// result.
void judge_views(Findings& findings, const Views& views, const Thresholds& thresholds) {
  const std::size_t before = findings.size();
  for (const Measurement* view : views) {
    if (view->outcome == Outcome::not_ready) findings.emplace_back(from_outcome(*view)).suspects = {view->node};
  }
  if (findings.size() > before && std::ranges::count(views, Outcome::wrong, &Measurement::outcome) == 0) return;
  PairReferences references(thresholds);
  references.add(views);
  findings.push_back(judge_collective(views, references, thresholds));
}

// A setting that is wrong on one node is mostly wrong on all, and is said once.
void judge_collectives(Findings& findings, const std::map<std::string, Views>& collectives,
                       const Thresholds& thresholds) {
  std::set<std::string> said;
  for (const Check& check : checks()) {
    const auto found = collectives.find(std::string(check.name));
    if (found == collectives.end()) continue;
    const Views& views = found->second;
    judge_views(findings, views, thresholds);
    for (const Measurement* view : views) {
      for (const Symptom& symptom : view->symptoms) {
        if (said.insert(symptom.summary).second) findings.push_back(from_symptom(*view, symptom));
      }
    }
  }
}

bool is_damning(const Measurement& measurement) {
  return from_outcome(measurement).verdict == Verdict::fault ||
         std::ranges::count(measurement.symptoms, Verdict::fault, &Symptom::verdict) > 0;
}

// A first run that failed before it found the devices stands for each of those that the retest found.
void spread_over_devices(Measurements& first, const Measurements& retest) {
  std::set<std::pair<std::string, std::string>> with_devices;
  for (const Measurement& second : retest) {
    if (!second.device.label.empty()) with_devices.emplace(second.check, second.node);
  }
  std::set<std::pair<std::string, std::string>> spread;
  std::erase_if(first, [&](const Measurement& kept) {
    const bool deviceless = kept.outcome == Outcome::checker_error && kept.device.label.empty();
    if (!deviceless || !with_devices.contains({kept.check, kept.node})) return false;
    spread.emplace(kept.check, kept.node);
    return true;
  });
  for (const Measurement& second : retest) {
    if (spread.contains({second.check, second.node}))
      first.push_back({.check = second.check, .node = second.node, .device = second.device});
  }
}

}  // namespace

Findings judge(const Measurements& measurements, const Thresholds& thresholds) {
  std::map<std::string, std::vector<const Measurement*>> collectives;
  std::vector<const Measurement*> own;
  std::map<Likeness, std::vector<double>> speeds;
  BitsJudge bits;
  for (const Measurement& measurement : measurements) {
    const bool collective = is_view(measurement);
    (collective ? collectives[measurement.check] : own).push_back(&measurement);
    const auto figure = figure_of(measurement);
    if (collective) continue;
    if (figure && !measurement.shared) speeds[same_speed(measurement)].push_back(*figure);
    bits.add(measurement);
  }
  std::map<Likeness, SpeedPeers> peers;
  for (auto& [likeness, figures] : speeds) peers.emplace(likeness, SpeedPeers(std::move(figures)));

  Findings findings;
  for (const Measurement* measurement : own) {
    Finding& finding = findings.emplace_back(from_outcome(*measurement));
    if (finding.value) judge_speed(finding, *measurement, peers[same_speed(*measurement)], thresholds);
    bits.judge(finding, *measurement);
    if (const auto age = measurement->figures.find(reused_figure); age != measurement->figures.end()) {
      finding.detail += fmt::format(" (measured {} s earlier)", age->second);
    }
    add_symptoms(findings, *measurement);
  }
  judge_collectives(findings, collectives, thresholds);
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

  spread_over_devices(first, retest);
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
      const bool doubtful = kept.shared || second.shared || second.unconfirmed || kept.limits != second.limits;
      const bool same_result = !differ_in_bits(kept, second);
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

}  // namespace sanity::inline core
