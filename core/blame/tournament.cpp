#include "core/blame/tournament.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

namespace sanity::inline core {
namespace {

// Three are enough unless so many nodes are bad that good partners run short.
constexpr int max_rounds = 5;
constexpr int max_rounds_without_a_good_pair = 3;

}  // namespace

Tournament::Tournament(Names nodes, const Topology& topology, const Thresholds& thresholds, const RunTeams& run)
    : nodes_(std::move(nodes)), thresholds_(thresholds), references_(thresholds) {
  std::map<std::string, std::size_t> numbers;
  for (const std::string& node : nodes_) {
    const auto found = topology.find(node);
    switches_.push_back(numbers.emplace(found == topology.end() ? "" : found->second, numbers.size()).first->second);
  }
  for (auto pairs = next_round(switches_, trials_); !pairs.empty(); pairs = next_round(switches_, trials_)) {
    play(pairs, run);
    if (++rounds_ >= (any_good() ? max_rounds : max_rounds_without_a_good_pair)) break;
  }
  status_ = status_of(nodes_.size(), trials_);
}

bool Tournament::any_good() const {
  return std::ranges::count(trials_, Showing::good, &Trial::showing) > 0;
}

bool Tournament::all_cleared() const {
  return std::ranges::count(status_, Status::cleared) == std::ssize(status_);
}

Findings Tournament::convictions() const {
  std::map<std::size_t, std::pair<Finding, Names>> cases;
  for (const auto& [i, accused, witness] : testimonies()) {
    // The milder failure is the one that both partners saw.
    auto& [finding, witnesses] = cases[accused];
    if (witnesses.empty() || worst_[i].verdict < finding.verdict) finding = worst_[i];
    witnesses.push_back(nodes_[witness]);
  }
  Findings findings;
  for (auto& [accused, evidence] : cases) {
    Finding& finding = findings.emplace_back(std::move(evidence.first));
    finding.node = nodes_[accused];
    finding.suspects.clear();
    finding.detail += ", with " + join(evidence.second, " and ");
  }
  return findings;
}

std::set<std::string> Tournament::seen_by_a_neighbour() const {
  std::set<std::string> seen;
  for (const Testimony& testimony : testimonies()) {
    if (switches_[testimony.witness] == switches_[testimony.accused]) seen.insert(nodes_[testimony.accused]);
  }
  return seen;
}

std::optional<Finding> Tournament::leftover() const {
  std::optional<Finding> worst;
  std::set<std::string> suspects;
  for (std::size_t i = 0; i < trials_.size(); ++i) {
    const auto [a, b] = trials_[i].nodes;
    const bool both_cleared = status_[a] == Status::cleared && status_[b] == Status::cleared;
    const bool explained = status_[a] == Status::convicted || status_[b] == Status::convicted;
    // Between cleared nodes, one low figure is noise; a wrong result or a hang is not.
    if (trials_[i].showing == Showing::good || explained || (both_cleared && worst_[i].verdict != Verdict::fault))
      continue;
    if (!worst || worst_[i].verdict > worst->verdict) {
      worst = worst_[i];
      worst->place = fmt::format("{} with {}: ", nodes_[a], nodes_[b]);
    }
    for (const std::size_t node : {a, b}) {
      if (both_cleared || status_[node] == Status::open) suspects.insert(nodes_[node]);
    }
  }
  if (worst) worst->suspects.assign(suspects.begin(), suspects.end());
  return worst;
}

Measurements Tournament::evidence() const {
  Measurements kept;
  for (std::size_t i = 0; i < trials_.size(); ++i) {
    if (trials_[i].showing == Showing::good && trials_.size() > 1) continue;
    for (const auto& [check, views] : views_[i]) {
      for (const Measurement* view : views) kept.push_back(*view);
    }
  }
  return kept;
}

std::vector<Tournament::Testimony> Tournament::testimonies() const {
  std::vector<Testimony> found;
  for (std::size_t i = 0; i < trials_.size(); ++i) {
    auto [accused, witness] = trials_[i].nodes;
    if (status_[witness] == Status::convicted) std::swap(accused, witness);
    if (trials_[i].showing == Showing::bad && status_[accused] == Status::convicted &&
        status_[witness] == Status::cleared)
      found.push_back({i, accused, witness});
  }
  return found;
}

void Tournament::play(const std::vector<Pair>& pairs, const RunTeams& run) {
  std::vector<Names> teams;
  std::unordered_map<std::string_view, std::size_t> trial_of;
  const std::size_t first = trials_.size();
  for (const Pair& pair : pairs) {
    teams.push_back({nodes_[pair[0]], nodes_[pair[1]]});
    for (const std::size_t node : pair) trial_of[nodes_[node]] = trials_.size();
    trials_.push_back({pair});
  }
  views_.resize(trials_.size());
  for (const Measurement& view : played_.emplace_back(run(teams))) {
    const auto trial = trial_of.find(view.node);
    if (trial != trial_of.end()) views_[trial->second][view.check].push_back(&view);
  }
  for (std::size_t i = first; i < trials_.size(); ++i) {
    for (const auto& [check, views] : views_[i]) references_.add(views);
  }
  worst_.resize(trials_.size());
  for (std::size_t i = 0; i < trials_.size(); ++i) rate(i);
}

void Tournament::rate(std::size_t trial) {
  Finding& worst = worst_[trial] = {.verdict = Verdict::skipped};
  for (const auto& [check, views] : views_[trial]) {
    Finding finding = judge_collective(views, references_, thresholds_);
    if (finding.verdict >= worst.verdict) worst = std::move(finding);
  }
  // A slow pair that other traffic excuses proves nothing either way.
  const bool good = worst.verdict == Verdict::pass || (worst.verdict == Verdict::warn && worst.excuse == Excuse::none);
  const Showing otherwise = good ? Showing::good : Showing::unclear;
  trials_[trial].showing = is_failure(worst.verdict) ? Showing::bad : otherwise;
}

}  // namespace sanity::inline core
