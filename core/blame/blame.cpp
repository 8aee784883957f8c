#include "core/blame/blame.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/blame/tournament.hpp"

namespace sanity::inline core {
namespace {

Finding unexplained(Finding finding, Blame blame, const std::string& what, Names suspects) {
  finding.node.clear();
  finding.blame = blame;
  if (!what.empty()) finding.place.insert(0, what + ": ");
  finding.suspects = std::move(suspects);
  return finding;
}

// Other jobs can fill an uplink.
Findings doubt_uplinks(Findings convictions, const std::set<std::string>& with_a_sound_uplink) {
  for (Finding& finding : convictions) {
    const std::string node = finding.node;
    if (node.empty() || finding.verdict != Verdict::slow || with_a_sound_uplink.contains(node)) continue;
    finding = unexplained(std::move(finding), Blame::undecided, node + " or its switch's uplink", {node});
  }
  return convictions;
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

// Null if there is no failure, or a node answers for the worst.
const Finding* worst_unexplained(const Findings& findings) {
  const auto worst = std::ranges::max_element(findings, {}, &Finding::verdict);
  return worst != findings.end() && is_failure(worst->verdict) && worst->reason != Reason::not_ready ? &*worst
                                                                                                     : nullptr;
}

// In a large job other traffic slows some pair in every run, so a pair is slow only if it was so in both.
Measurements with_better_links(Measurements views, const Measurements& earlier) {
  std::map<std::array<std::string, 4>, Link> links;
  for (const Measurement& view : earlier) {
    for (const Link& link : view.links) links[{view.check, view.node, link.peer, link.rail}] = link;
  }
  for (Measurement& view : views) {
    for (Link& link : view.links) {
      const Link& before = links[{view.check, view.node, link.peer, link.rail}];
      link.gb_per_s = std::max(link.gb_per_s, before.gb_per_s);
      link.ring_gb_per_s = std::max(link.ring_gb_per_s, before.ring_gb_per_s);
    }
  }
  return views;
}

class Investigation {
 public:
  Investigation(const Names& nodes, const Topology& topology, const Thresholds& thresholds, const RunTeams& run)
      : nodes_(nodes), topology_(topology), thresholds_(thresholds), run_(run) {
    for (const std::string& node : nodes) {
      if (topology.contains(node)) under_[topology.at(node)].push_back(node);
    }
  }

  BlameResult conduct() && {
    if (nodes_.size() == 1) {
      result_.findings = run_alone(nodes_);
      return std::move(result_);
    }
    Tournament pairs(nodes_, topology_, thresholds_, run_);
    if (!conclude(pairs)) {
      if (nodes_.size() == 2) {
        result_.findings = judge(pairs.evidence(), thresholds_);
      } else {
        try_all_together(pairs);
      }
    }
    result_.rounds += pairs.rounds();
    Measurements evidence = pairs.evidence();
    result_.measurements.insert(result_.measurements.begin(), std::make_move_iterator(evidence.begin()),
                                std::make_move_iterator(evidence.end()));
    return std::move(result_);
  }

 private:
  // Returns whether the pairs showed anything amiss.
  bool conclude(const Tournament& pairs) {
    result_.findings = doubt_uplinks(spare_whole_switches(pairs.convictions()), pairs.with_a_sound_uplink());
    std::ranges::move(pairs.not_ready(), std::back_inserter(result_.findings));
    if (!result_.findings.empty()) return true;

    const auto leftover = pairs.leftover();
    if (!leftover || leftover->verdict <= Verdict::pass) return false;
    if (is_failure(leftover->verdict)) {
      settle(*leftover, pairs);
    } else {
      result_.findings = {*leftover};
    }
    return true;
  }

  Measurements play(const std::vector<Names>& teams) {
    ++result_.rounds;
    Measurements measurements = run_(teams);
    result_.measurements.insert(result_.measurements.end(), measurements.begin(), measurements.end());
    return measurements;
  }

  Findings run_alone(const Names& nodes) { return judge_lone_views(play(singles(nodes)), thresholds_); }

  // When every node under a switch fails, the switch is the likelier cause.
  Findings spare_whole_switches(Findings convictions) const {
    for (const auto& [name, members] : under_) {
      const auto is_under = [&, &own = name](const Finding& finding) {
        const auto found = topology_.find(finding.node);
        return found != topology_.end() && found->second == own;
      };
      if (members.size() < 2 || std::ranges::count_if(convictions, is_under) < std::ssize(members)) continue;
      Finding first = *std::ranges::find_if(convictions, is_under);
      std::erase_if(convictions, is_under);
      convictions.push_back(unexplained(std::move(first), Blame::fabric, "switch " + name, members));
    }
    return convictions;
  }

  void settle(const Finding& leftover, const Tournament& pairs) {
    if (!pairs.any_good() && nodes_.size() > 2) {
      result_.findings = {unexplained(leftover, Blame::fabric, "every pair fails", leftover.suspects)};
      return;
    }
    if (pairs.cliques_are_cut_off()) {
      result_.findings = {
          unexplained(leftover, Blame::fabric, "every pair between NVLink cliques fails", leftover.suspects)};
      return;
    }
    result_.findings = pairs.all_cleared() ? blame_uplinks() : run_alone(leftover.suspects);
    std::erase_if(result_.findings, [](const Finding& finding) { return !is_failure(finding.verdict); });
    if (result_.findings.empty()) result_.findings = {blame_switch_or_nobody(leftover)};
  }

  // In a small job every pair that leaves a bad switch is slow alike, so only the pairs beneath it show.
  Finding blame_switch_or_nobody(const Finding& leftover) const {
    for (const auto& [name, members] : under_) {
      if (under_.size() > 1 && members.size() > 1 && std::ranges::is_permutation(members, leftover.suspects)) {
        Finding finding = leftover;
        finding.place.clear();
        return unexplained(std::move(finding), Blame::fabric, "switch " + name, members);
      }
    }
    return unexplained(leftover, Blame::undecided, "", leftover.suspects);
  }

  // Every pair was good, so whatever fails now comes and goes, or lies between the pairs. One pass acquits: a false
  // alarm then costs two rounds, and a fault that seldom shows is missed.
  void try_all_together(Tournament& pairs) {
    const Measurements views = play({nodes_});
    Findings findings = judge(views, thresholds_);
    if (worst_unexplained(findings) != nullptr && pairs.replay() && conclude(pairs)) return;
    if (overall(findings) == Verdict::slow) findings = judge(with_better_links(play({nodes_}), views), thresholds_);
    const Finding* together = worst_unexplained(findings);
    result_.findings = together == nullptr ? findings : blame_uplinks();
    if (together != nullptr && result_.findings.empty())
      result_.findings = {unexplained(*together, Blame::undecided, "every pair passes", {})};
  }

  // The same rounds again, with one node standing for each switch.
  Findings blame_uplinks() {
    Names envoys;
    for (const auto& [name, members] : under_) envoys.push_back(members.front());
    const Tournament uplinks(envoys, {}, thresholds_, run_);
    result_.rounds += uplinks.rounds();

    Findings findings = uplinks.not_ready();
    for (const Finding& conviction : uplinks.convictions()) {
      const std::string& name = topology_.at(conviction.node);
      findings.push_back(unexplained(conviction, Blame::fabric, "the uplink of switch " + name, under_.at(name)));
    }
    const auto leftover = uplinks.leftover();
    if (!findings.empty() || !leftover || !is_failure(leftover->verdict)) return findings;
    Names switches;
    for (const std::string& envoy : leftover->suspects) switches.push_back(topology_.at(envoy));
    const auto smallest =
        std::ranges::min(switches, {}, [&](const std::string& name) { return under_.at(name).size(); });
    return {unexplained(*leftover, Blame::fabric, "between switches " + printable(join(switches), 60),
                        under_.at(smallest))};
  }

  const Names& nodes_;
  const Topology& topology_;
  const Thresholds& thresholds_;
  const RunTeams& run_;
  std::map<std::string, Names> under_;  // the job's nodes, by switch
  BlameResult result_;
};

}  // namespace

BlameResult investigate(const Names& nodes, const Topology& topology, const Thresholds& thresholds,
                        const RunTeams& run) {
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
  BlameResult result = Investigation(nodes, topology, thresholds, views_alone).conduct();
  std::ranges::move(judge(wrong, thresholds), std::back_inserter(result.findings));
  std::ranges::move(wrong, std::back_inserter(result.measurements));
  return result;
}

BlameResult examine_singly(const Names& nodes, const Thresholds& thresholds, const RunTeams& run) {
  Measurements views = run(singles(nodes));
  BlameResult result{.measurements = take_own(views), .rounds = 1};
  if (!checks_to_retest(judge(result.measurements, thresholds)).empty()) {
    Measurements again = run(singles(nodes));
    result = {.measurements = merge_retest(std::move(result.measurements), take_own(again)), .rounds = 2};
  }
  result.findings = judge(result.measurements, thresholds);
  std::ranges::copy_if(judge_lone_views(views, thresholds), std::back_inserter(result.findings),
                       [](const Finding& finding) { return finding.verdict != Verdict::pass; });
  std::ranges::move(views, std::back_inserter(result.measurements));
  return result;
}

}  // namespace sanity::inline core
