#include "core/blame.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

#include <fmt/format.h>

#include "core/network.hpp"
#include "core/pairing.hpp"

namespace sanity {
namespace {

// Three are enough unless so many nodes are bad that good partners run short.
constexpr int max_rounds = 5;
constexpr int max_rounds_without_a_good_pair = 3;

Finding unexplained(Finding finding, std::string_view lead, const std::string& what, Names suspects) {
  finding.node.clear();
  finding.summary = fmt::format("{}{}{}{}", lead, what, what.empty() ? "" : ": ", finding.summary);
  finding.suspects = std::move(suspects);
  return finding;
}

std::string or_its_uplink(const std::string& node) {
  return fmt::format("{}{} or its switch's uplink: ", undecided_lead, node);
}

std::vector<Names> singles(const Names& nodes) {
  std::vector<Names> teams;
  for (const std::string& node : nodes) teams.push_back({node});
  return teams;
}

// Moves the devices' own measurements out, which leaves the nodes' views.
Measurements take_own(Measurements& measurements) {
  const auto own = std::ranges::stable_partition(measurements, std::logical_not<>(), &Measurement::own);
  Measurements taken(std::make_move_iterator(own.begin()), std::make_move_iterator(own.end()));
  measurements.erase(own.begin(), own.end());
  return taken;
}

// What fails among a node's own GPUs is its own doing. A low figure is not retested here, so it only warns.
Findings judge_lone_views(const Measurements& views, const Thresholds& thresholds) {
  Findings findings;
  for (const Measurement& view : views) {
    for (Finding& finding : judge({view}, thresholds)) {
      finding.node = view.node;
      if (finding.verdict == Verdict::slow) finding.verdict = Verdict::warn;
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

// Rounds of pairs among some nodes. Each round's figures are references for the earlier ones too.
class Tournament {
 public:
  Tournament(Names nodes, const Topology& topology, const Thresholds& thresholds, const RunTeams& run)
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

  int rounds() const { return rounds_; }
  bool any_good() const { return std::ranges::count(trials_, Showing::good, &Trial::showing) > 0; }

  bool all_cleared() const { return std::ranges::count(status_, Status::cleared) == std::ssize(status_); }

  // One finding for each convicted node, which names its witnesses.
  Findings convictions() const {
    std::map<std::size_t, std::pair<Finding, Names>> cases;
    std::set<std::size_t> seen_by_a_neighbour;
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      auto [accused, witness] = trials_[i].nodes;
      if (status_[witness] == Status::convicted) std::swap(accused, witness);
      if (trials_[i].showing != Showing::bad || status_[accused] != Status::convicted ||
          status_[witness] != Status::cleared)
        continue;
      // The milder failure is the one that both partners saw.
      auto& [finding, witnesses] = cases[accused];
      if (witnesses.empty() || worst_[i].verdict < finding.verdict) finding = worst_[i];
      witnesses.push_back(nodes_[witness]);
      if (switches_[witness] == switches_[accused]) seen_by_a_neighbour.insert(accused);
    }
    Findings findings;
    for (auto& [accused, evidence] : cases) {
      Finding& finding = findings.emplace_back(std::move(evidence.first));
      finding.node = nodes_[accused];
      finding.suspects.clear();
      finding.summary += ", with " + join(evidence.second, " and ");
      // Other jobs can fill an uplink, and only a partner under the same switch leaves that out.
      if (finding.verdict == Verdict::slow && !seen_by_a_neighbour.contains(accused))
        finding = unexplained(finding, or_its_uplink(nodes_[accused]), "", {nodes_[accused]});
    }
    return findings;
  }

  // The worst trial that no conviction explains, with the nodes of all such failures as its suspects.
  std::optional<Finding> leftover() const {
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
        worst->summary = fmt::format("{} with {}: {}", nodes_[a], nodes_[b], worst->summary);
      }
      for (const std::size_t node : {a, b}) {
        if (both_cleared || status_[node] == Status::open) suspects.insert(nodes_[node]);
      }
    }
    if (worst) worst->suspects.assign(suspects.begin(), suspects.end());
    return worst;
  }

  Measurements evidence() const {
    Measurements kept;
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      if (trials_[i].showing == Showing::good && trials_.size() > 1) continue;
      for (const auto& [check, views] : views_[i]) {
        for (const Measurement* view : views) kept.push_back(*view);
      }
    }
    return kept;
  }

 private:
  void play(const std::vector<Pair>& pairs, const RunTeams& run) {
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

  void rate(std::size_t trial) {
    Finding& worst = worst_[trial] = {.verdict = Verdict::skipped};
    for (const auto& [check, views] : views_[trial]) {
      Finding finding = judge_collective(views, references_, thresholds_);
      if (finding.verdict >= worst.verdict) worst = std::move(finding);
    }
    // A slow pair that other traffic excuses has a reference, and proves nothing either way.
    const bool good = worst.verdict == Verdict::pass || (worst.verdict == Verdict::warn && worst.references.empty());
    const Showing otherwise = good ? Showing::good : Showing::unclear;
    trials_[trial].showing = is_failure(worst.verdict) ? Showing::bad : otherwise;
  }

  Names nodes_;
  std::vector<std::size_t> switches_;  // by node
  const Thresholds& thresholds_;
  PairReferences references_;
  std::deque<Measurements> played_;
  std::vector<Trial> trials_;
  std::vector<std::map<std::string, Views>> views_;  // by trial, then by check
  Findings worst_;                                   // by trial
  std::vector<Status> status_;
  int rounds_ = 0;
};

class Investigation {
 public:
  Investigation(const Names& nodes, const Topology& topology, const Thresholds& thresholds, const RunTeams& run)
      : nodes_(nodes), topology_(topology), thresholds_(thresholds), run_(run) {
    for (const std::string& node : nodes) {
      if (topology.contains(node)) under_[topology.at(node)].push_back(node);
    }
  }

  Inquiry conduct() && {
    if (nodes_.size() == 1) {
      inquiry_.findings = run_alone(nodes_);
      return std::move(inquiry_);
    }
    const Tournament pairs(nodes_, topology_, thresholds_, run_);
    inquiry_ = {spare_whole_switches(pairs.convictions()), pairs.evidence(), pairs.rounds()};
    if (!inquiry_.findings.empty()) return std::move(inquiry_);

    const auto leftover = pairs.leftover();
    if (leftover && is_failure(leftover->verdict)) {
      settle(*leftover, pairs);
    } else if (leftover && leftover->verdict > Verdict::pass) {
      inquiry_.findings = {*leftover};
    } else if (nodes_.size() == 2) {
      inquiry_.findings = judge(inquiry_.measurements, thresholds_);
    } else {
      try_all_together();
    }
    return std::move(inquiry_);
  }

 private:
  Measurements play(const std::vector<Names>& teams) {
    ++inquiry_.rounds;
    Measurements measurements = run_(teams);
    inquiry_.measurements.insert(inquiry_.measurements.end(), measurements.begin(), measurements.end());
    return measurements;
  }

  Findings run_alone(const Names& nodes) { return judge_lone_views(play(singles(nodes)), thresholds_); }

  // When every node under a switch fails, the switch is the likelier cause.
  Findings spare_whole_switches(Findings convictions) const {
    for (const auto& [name, members] : under_) {
      const auto is_under = [&, &own = name](const Finding& finding) {
        const auto found = topology_.find(finding.suspects.size() == 1 ? finding.suspects.front() : finding.node);
        return found != topology_.end() && found->second == own;
      };
      if (members.size() < 2 || std::ranges::count_if(convictions, is_under) < std::ssize(members)) continue;
      Finding first = *std::ranges::find_if(convictions, is_under);
      if (first.node.empty()) first.summary.erase(0, or_its_uplink(first.suspects.front()).size());
      std::erase_if(convictions, is_under);
      convictions.push_back(unexplained(std::move(first), fabric_lead, "switch " + name, members));
    }
    return convictions;
  }

  void settle(const Finding& leftover, const Tournament& pairs) {
    if (!pairs.any_good() && nodes_.size() > 2) {
      inquiry_.findings = {unexplained(leftover, fabric_lead, "every pair fails", leftover.suspects)};
      return;
    }
    inquiry_.findings = pairs.all_cleared() ? blame_uplinks() : run_alone(leftover.suspects);
    std::erase_if(inquiry_.findings, [](const Finding& finding) { return !is_failure(finding.verdict); });
    if (inquiry_.findings.empty()) inquiry_.findings = {unexplained(leftover, undecided_lead, "", leftover.suspects)};
  }

  // Every pair was good, so whatever fails now lies between the pairs.
  void try_all_together() {
    Findings& findings = inquiry_.findings = judge(play({nodes_}), thresholds_);
    const auto worst = std::ranges::max_element(findings, {}, &Finding::verdict);
    if (worst == findings.end() || !is_failure(worst->verdict)) return;
    const Finding together = std::move(*worst);
    findings = blame_uplinks();
    if (findings.empty()) findings = {unexplained(together, undecided_lead, "every pair passes", {})};
  }

  // The same rounds again, with one node standing for each switch.
  Findings blame_uplinks() {
    Names envoys;
    for (const auto& [name, members] : under_) envoys.push_back(members.front());
    const Tournament uplinks(envoys, {}, thresholds_, run_);
    inquiry_.rounds += uplinks.rounds();

    Findings findings;
    for (const Finding& conviction : uplinks.convictions()) {
      const std::string& name = topology_.at(conviction.node);
      findings.push_back(unexplained(conviction, fabric_lead, "the uplink of switch " + name, under_.at(name)));
    }
    const auto leftover = uplinks.leftover();
    if (!findings.empty() || !leftover || !is_failure(leftover->verdict)) return findings;
    Names switches;
    for (const std::string& envoy : leftover->suspects) switches.push_back(topology_.at(envoy));
    const auto smallest =
        std::ranges::min(switches, {}, [&](const std::string& name) { return under_.at(name).size(); });
    return {
        unexplained(*leftover, fabric_lead, "between switches " + printable(join(switches), 60), under_.at(smallest))};
  }

  const Names& nodes_;
  const Topology& topology_;
  const Thresholds& thresholds_;
  const RunTeams& run_;
  std::map<std::string, Names> under_;  // the job's nodes, by switch
  Inquiry inquiry_;
};

}  // namespace

Inquiry investigate(const Names& nodes, const Topology& topology, const Thresholds& thresholds, const RunTeams& run) {
  // Of a device's own work only a fault counts here, and that convicts it whatever the pairs show.
  Measurements wrong;
  const RunTeams views_alone = [&](const std::vector<Names>& teams) {
    Measurements views = run(teams);
    for (Measurement& own : take_own(views)) {
      const auto is_known = [&](const Measurement& known) { return known.node == own.node; };
      if (from_outcome(own).verdict == Verdict::fault && std::ranges::none_of(wrong, is_known))
        wrong.push_back(std::move(own));
    }
    return views;
  };
  Inquiry inquiry = Investigation(nodes, topology, thresholds, views_alone).conduct();
  std::ranges::move(judge(wrong, thresholds), std::back_inserter(inquiry.findings));
  std::ranges::move(wrong, std::back_inserter(inquiry.measurements));
  return inquiry;
}

Inquiry examine_singly(const Names& nodes, const Thresholds& thresholds, const RunTeams& run) {
  Measurements views = run(singles(nodes));
  Inquiry inquiry{.measurements = take_own(views), .rounds = 1};
  if (!checks_to_retest(judge(inquiry.measurements, thresholds)).empty()) {
    Measurements again = run(singles(nodes));
    inquiry = {.measurements = merge_retest(std::move(inquiry.measurements), take_own(again)), .rounds = 2};
  }
  inquiry.findings = judge(inquiry.measurements, thresholds);
  std::ranges::copy_if(judge_lone_views(views, thresholds), std::back_inserter(inquiry.findings),
                       [](const Finding& finding) { return finding.verdict != Verdict::pass; });
  std::ranges::move(views, std::back_inserter(inquiry.measurements));
  return inquiry;
}

}  // namespace sanity
