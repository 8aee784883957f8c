#include "core/policy/spares.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/statistics.hpp"

namespace sanity::inline core {
namespace {

// In the order in which they go.
enum class Fitness : std::uint8_t { faulty, suspect, healthy, batch_host };

// Nodes of one switch or block that go or stay together. Without --segment it is one node.
struct Segment {
  Names nodes;
  std::string group;
  Fitness fitness = Fitness::healthy;  // of its worst node
  double speed = 1;
  bool must_stay = false;
  bool goes = false;
};

Fitness fitness_of(const NodeMerit& merit, const NodeChoice& choice) {
  if (choice.faulty.contains(merit.node)) return Fitness::faulty;
  if (merit.node == choice.batch_host) return Fitness::batch_host;
  return merit.suspect ? Fitness::suspect : Fitness::healthy;
}

// Worst first, and of equals the last in the job's list. A group's worst nodes share its first segments.
std::vector<Segment> segments_of(const NodeChoice& choice) {
  std::vector<NodeMerit> nodes(choice.nodes.rbegin(), choice.nodes.rend());
  std::ranges::stable_sort(nodes, {}, [&](const NodeMerit& m) { return std::pair(fitness_of(m, choice), m.speed); });
  std::vector<Segment> segments;
  std::map<std::string, std::size_t> unfilled;  // by group
  for (const NodeMerit& merit : nodes) {
    const std::string group = choice.topology.contains(merit.node) ? choice.topology.at(merit.node) : "";
    const auto [place, is_new] = unfilled.try_emplace(group, segments.size());
    if (is_new) segments.push_back({.group = group, .fitness = fitness_of(merit, choice), .speed = merit.speed});
    Segment& segment = segments[place->second];
    segment.nodes.push_back(merit.node);
    segment.must_stay = segment.must_stay || merit.node == choice.batch_host;
    if (segment.nodes.size() == choice.segment) unfilled.erase(place);
  }
  return segments;
}

// The groups that the job could leave, each with what it still has there. The smallest come first, and of those the
// slowest.
std::vector<std::vector<Segment*>> groups_to_leave(std::vector<Segment>& segments) {
  std::map<std::string, std::vector<Segment*>> by_name;
  for (Segment& segment : segments) {
    if (!segment.goes) by_name[segment.group].push_back(&segment);
  }
  std::vector<std::vector<Segment*>> groups;
  for (auto& [name, group] : by_name) {
    if (std::ranges::none_of(group, &Segment::must_stay)) groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, {}, [](const auto& group) { return std::pair(group.size(), group.front()->speed); });
  return groups;
}

}  // namespace

std::vector<NodeMerit> merits_of(const Names& nodes, const Measurements& measurements, const Findings& findings) {
  // The devices of a node take part in one job, so the slowest sets the node's pace.
  std::map<std::tuple<std::string, std::string, std::string>, std::pair<Names, std::vector<double>>> likes;
  for (const Measurement& measurement : measurements) {
    const auto figure = figure_of(measurement);
    if (!figure || is_view(measurement)) continue;
    auto& [owners, figures] = likes[{measurement.check, measurement.device.model, measurement.workload}];
    owners.push_back(measurement.node);
    figures.push_back(*figure);
  }
  std::map<std::string, double> speeds;
  for (const auto& [kind, like] : likes) {
    const auto& [owners, figures] = like;
    const double usual = median(figures);
    for (std::size_t i = 0; i < owners.size(); ++i) {
      double& speed = speeds.try_emplace(owners[i], figures[i] / usual).first->second;
      speed = std::min(speed, figures[i] / usual);
    }
  }
  std::set<std::string> suspects;
  for (const Finding& finding : findings) {
    if (finding.verdict <= Verdict::pass) continue;
    suspects.insert(finding.node);
    suspects.insert(finding.suspects.begin(), finding.suspects.end());
  }
  // What speaks against every node is no reason to choose between them.
  if (std::ranges::all_of(nodes, [&](const std::string& node) { return suspects.contains(node); })) suspects.clear();
  std::vector<NodeMerit> merits;
  merits.reserve(nodes.size());
  for (const std::string& node : nodes)
    merits.push_back({node, speeds.try_emplace(node, 1).first->second, suspects.contains(node)});
  return merits;
}

std::optional<std::set<std::string>> nodes_behind(const Findings& failures) {
  std::set<std::string> nodes;
  for (const Finding& failure : failures) {
    if (failure.node.empty() && failure.suspects.empty()) return std::nullopt;
    if (!failure.node.empty()) nodes.insert(failure.node);
    nodes.insert(failure.suspects.begin(), failure.suspects.end());
  }
  return nodes;
}

std::optional<Names> choose_nodes(const NodeChoice& choice) {
  std::vector<Segment> segments = segments_of(choice);
  std::size_t left = choice.spares;
  const auto let_go = [&](Segment& segment) {
    if (segment.goes || segment.must_stay || segment.nodes.size() > left) return;
    segment.goes = true;
    left -= segment.nodes.size();
  };
  for (Segment& segment : segments) {
    if (segment.fitness <= Fitness::suspect) let_go(segment);
    if (segment.fitness == Fitness::faulty && !segment.goes) return std::nullopt;
  }
  for (const auto& group : groups_to_leave(segments)) {
    if (group.size() * choice.segment > left) break;
    for (Segment* segment : group) let_go(*segment);
  }
  std::ranges::for_each(segments, let_go);
  if (left > 0) return std::nullopt;

  std::set<std::string> going;
  for (const Segment& segment : segments) {
    if (segment.goes) going.insert(segment.nodes.begin(), segment.nodes.end());
  }
  Names kept;
  for (const NodeMerit& merit : choice.nodes) {
    if (!going.contains(merit.node)) kept.push_back(merit.node);
  }
  return kept;
}

}  // namespace sanity::inline core
