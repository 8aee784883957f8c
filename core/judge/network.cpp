#include "core/judge/network.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

namespace sanity::inline core {
namespace {

// Without GPUDirect a healthy rail reaches a fraction of its line rate, so this catches only what is badly wrong.
constexpr double least_share_of_line_rate = 0.1;

double figure(const Measurement& view, const char* name) {
  const auto found = view.figures.find(name);
  return found == view.figures.end() ? 0 : found->second;
}

double floor_for(const Measurement& view, double ranks, const Thresholds& thresholds) {
  for (const NetworkFloor& floor : thresholds.of(view.node).network_floors) {
    const bool size_fits = floor.bytes == 0 || static_cast<double>(floor.bytes) == figure(view, "bytes");
    if (floor.check == view.check && size_fits && (floor.ranks == 0 || floor.ranks == ranks)) return floor.gb_per_s;
  }
  return 0;
}

void call_slow(Finding& finding, const std::string& where, const Reference& missed, bool shared) {
  finding.detail = fmt::format("{} GB/s{}", format_figure(*finding.value), where);
  fall_short(finding, missed);
  finding.excuse = shared ? Excuse::other_traffic : Excuse::none;
  finding.verdict = shared ? Verdict::warn : Verdict::slow;
  finding.references = {missed};
}

// A node whose checker failed leaves the others hanging or cut off; only a wrong result stands on its own.
Finding worst_view(const Views& views) {
  Findings seen;
  for (const Measurement* view : views) seen.push_back(from_outcome(*view));
  const auto weight = [](const Finding& finding) {
    return std::tuple(finding.reason == Reason::wrong_result, finding.verdict == Verdict::inconclusive, finding.verdict,
                      finding.reason == Reason::hung || finding.reason == Reason::stalled, -finding.value.value_or(0));
  };
  Finding worst = *std::ranges::max_element(seen, {}, weight);
  if (worst.verdict >= Verdict::inconclusive && views.size() > 1) worst.detail += " (on " + worst.node + ")";
  if (worst.reason == Reason::wrong_result) worst.suspects = {worst.node};
  worst.node.clear();
  worst.device.clear();
  worst.on_gpu = false;
  return worst;
}

std::string describe_run(const Measurement& view) {
  std::string text;
  if (view.figures.contains("ranks") && view.figures.contains("bytes")) {
    text = fmt::format(" over {} {} at {:g} MiB", figure(view, "ranks"),
                       is_gpu(view.device.kind) ? "GPUs" : "CPU ranks", figure(view, "bytes") / (1 << 20));
  }
  if (const double latency = figure(view, "latency_us"); latency > 0)
    text += fmt::format(", latency {} us", format_figure(latency));
  return view.detail.empty() ? text : fmt::format("{} ({})", text, view.detail);
}

// With one pair, its rails have only each other, and may be unlike by design.
std::string uneven_rails(const Measurement& view, double tolerance) {
  if (view.links.empty()) return "";
  const auto [slowest, fastest] = std::ranges::minmax(view.links, {}, &Link::gb_per_s);
  if (slowest.rail == fastest.rail || slowest.gb_per_s >= (1 - tolerance) * fastest.gb_per_s) return "";
  return fmt::format("rail {} gives {} GB/s, well below {}'s {}", slowest.rail, format_figure(slowest.gb_per_s),
                     fastest.rail, format_figure(fastest.gb_per_s));
}

}  // namespace

std::vector<PairReferences::PairFigure> PairReferences::figures_in(const Views& views) {
  std::unordered_map<std::string_view, const Measurement*> by_node;
  for (const Measurement* view : views) by_node.emplace(view->node, view);
  std::vector<PairFigure> figures;
  for (const Measurement* view : views) {
    for (const Link& link : view->links) {
      // Both ends report a pair.
      const auto far = by_node.find(link.peer);
      if (view->outcome == Outcome::verified && link.gb_per_s > 0 && view->node <= link.peer && far != by_node.end()) {
        figures.push_back({view, far->second, &link});
      }
    }
  }
  return figures;
}

PairReferences::Likeness PairReferences::likeness_of(const PairFigure& figure) {
  const std::string near = figure.near->device.model + figure.near->limits;
  const std::string far = figure.near == figure.far ? "" : figure.far->device.model + figure.far->limits;
  // RDMA rails of one rate are alike, whatever their names.
  const Link& link = *figure.link;
  return {figure.near->check, link.line_gb_per_s > 0 ? std::to_string(link.line_gb_per_s) : link.rail,
          std::min(near, far), std::max(near, far)};
}

void PairReferences::add(const Views& views) {
  for (const PairFigure& pair : figures_in(views)) groups_[likeness_of(pair)].push_back(pair.link->gb_per_s);
  sorted_ = false;
}

std::optional<Reference> PairReferences::missed_by(const PairFigure& pair) {
  if (!std::exchange(sorted_, true)) {
    for (auto& [likeness, figures] : groups_) std::ranges::sort(figures, std::greater<>());
  }
  // Not the median: one bad node slows its pair, and the suspects are measured again and again.
  const auto& likes = groups_.at(likeness_of(pair));
  const double ranks = figure(*pair.near, "local_ranks") + figure(*pair.far, "local_ranks");
  const double peers = likes[likes.size() / 8];
  const double tolerance = thresholds_.of(pair.near->node).network_tolerance_percent / 100;
  const double floor = floor_for(*pair.near, ranks, thresholds_);
  const Link& link = *pair.link;
  if (link.gb_per_s < peers * (1 - tolerance)) return Reference{ReferenceKind::peers, peers};
  if (link.gb_per_s < floor) return Reference{ReferenceKind::floor, floor};
  if (link.gb_per_s < link.line_gb_per_s * least_share_of_line_rate)
    return Reference{ReferenceKind::line_rate, link.line_gb_per_s};
  return std::nullopt;
}

std::optional<Finding> PairReferences::slowest(const Views& views) {
  std::optional<Finding> found;
  for (const PairFigure& pair : figures_in(views)) {
    const Link& link = *pair.link;
    const auto missed = missed_by(pair);
    if (!missed) continue;
    Finding finding{
        .check = pair.near->check, .device = link.rail, .value = link.gb_per_s, .transport = pair.near->transport};
    const std::string ends = views.size() > 2 ? fmt::format(" between {} and {}", pair.near->node, link.peer) : "";
    call_slow(finding, ends, *missed, pair.near->shared || pair.far->shared);
    if (!found || std::pair(finding.verdict, -link.gb_per_s) > std::pair(found->verdict, -*found->value))
      found = finding;
  }
  return found;
}

Finding judge_collective(const Views& views, PairReferences& references, const Thresholds& thresholds) {
  const Measurement& first = *views.front();
  Finding finding = worst_view(views);
  if (finding.value) {
    const double floor = floor_for(first, figure(first, "ranks"), thresholds);
    const std::string uneven = views.size() <= 2 ? uneven_rails(first, thresholds.network_tolerance_percent / 100) : "";
    if (const auto pair = references.slowest(views)) {
      finding = *pair;
    } else if (*finding.value < floor) {
      call_slow(finding, "", {ReferenceKind::floor, floor}, std::ranges::any_of(views, &Measurement::shared));
    } else if (figure(first, "unrepeatable_sums") > 0) {
      finding.verdict = Verdict::warn;
      finding.detail = "the same terms gave another sum in the replay: the network sums in no fixed order, or errs";
    } else if (!uneven.empty()) {
      finding.verdict = Verdict::warn;
      finding.detail = uneven;
    } else {
      finding.detail += describe_run(first);
    }
  }
  for (const Measurement* view : views) {
    if (!view->drill.empty()) finding.drill = view->drill;
  }
  return finding;
}

}  // namespace sanity::inline core
