#include "tools/certify/campaign.hpp"

#include <random>
#include <set>

#include <fmt/format.h>

#include "probes/checks/communication/pairings.hpp"
#include "tools/certify/examiner.hpp"

namespace sanity::certify {
namespace {

constexpr int pairing_rounds = 8;
constexpr std::int64_t longest_retest_seconds = 60;
constexpr double longest_load_seconds = 30;

class Campaign {
 public:
  Campaign(Examiners& examiners, const Thresholds& thresholds, const Settings& settings, Evidence& evidence,
           const std::function<void(const std::string&)>& begin)
      : examiners_(examiners), thresholds_(thresholds), settings_(settings), evidence_(evidence), begin_(begin) {}

  void conduct() {
    const auto greetings = examiners_.ask({.task = Task::greet});
    evidence_.job = greetings.begin()->second.measurements.at(0).detail;
    if (wanted(Dimension::compute)) burn();
    if (wanted(Dimension::network)) network();
    if (wanted(Dimension::storage)) {
      begin_("storage");
      evidence_.storage = together("storage", {});
    }
  }

 private:
  bool wanted(Dimension dimension) const { return !evidence_.left_out.contains(dimension); }

  void ask(Command command, Measurements& into) {
    command.settings.insert(settings_.begin(), settings_.end());
    examiners_.ask(std::move(command), [&](const Reply& reply) {
      into.insert(into.end(), reply.measurements.begin(), reply.measurements.end());
    });
  }

  Measurements look(const std::vector<std::string>& checks) {
    Measurements found;
    ask({.task = Task::measure, .checks = checks}, found);
    return found;
  }

  void burn_on(const Names& nodes, const Settings& settings, Measurements& into) {
    Command command{.task = Task::collect, .checks = {"burn"}, .settings = settings};
    for (const std::string& node : nodes) command.teams.push_back({.members = {node}});
    ask(std::move(command), into);
  }

  // Each node by itself, so that the loss of one costs the others nothing.
  void burn() {
    const auto seconds = static_cast<std::int64_t>(evidence_.burn_seconds);
    begin_("burn");
    burn_on(examiners_.nodes(), {{"burn.seconds", seconds}, {probes::stream_curve_setting, 1}}, evidence_.burn);
    for (const auto& [node, reply] : examiners_.ask({.task = Task::survey})) {
      for (const Measurement& inlet : reply.measurements)
        evidence_.nodes.at(node).inlet_celsius = inlet.figures.at("inlet_celsius");
    }

    std::set<std::string> slow;
    for (const Finding& finding : judge(evidence_.burn, thresholds_)) {
      if (finding.verdict == Verdict::slow && !finding.node.empty()) slow.insert(finding.node);
    }
    if (!slow.empty()) {
      begin_("a second burn of " + printable(join(slow), 100));
      burn_on({slow.begin(), slow.end()}, {{"burn.seconds", std::min(seconds, longest_retest_seconds)}},
              evidence_.second_burn);
    }
    evidence_.health = look({"gpu", "kernel-log", "fabric"});
  }

  // A team with a node that is lost, or has no address, reports that instead.
  Measurements in_teams(const std::vector<std::string>& checks, const std::vector<Names>& teams,
                        const Settings& settings) {
    const bool alone = std::ranges::all_of(teams, [](const Names& members) { return members.size() == 1; });
    auto greetings = examiners_.ask({.task = Task::greet, .checks = checks, .teams = std::vector<Team>(alone ? 0 : 1)});
    std::random_device entropy;
    Command command{.task = Task::collect, .checks = checks, .settings = settings};
    Measurements views;
    for (const Names& members : teams) {
      Team team{.size = static_cast<int>(members.size()), .members = members};
      team.rendezvous.token = fmt::format("{:x}-{:x}-{:x}-{:x}", entropy(), entropy(), entropy(), entropy());
      for (const std::string& node : members) {
        const Reply& greeting = greetings[node];
        if (!greeting.endpoint.empty()) team.rendezvous.endpoints.push_back(greeting.endpoint);
        std::ranges::copy_if(greeting.measurements, std::back_inserter(views),
                             [](const Measurement& failure) { return !failure.check.empty(); });
      }
      if (alone || team.rendezvous.endpoints.size() == members.size()) command.teams.push_back(std::move(team));
    }
    ask(std::move(command), views);
    return views;
  }

  Names reachable() const {
    Names nodes = examiners_.nodes();
    std::erase_if(nodes, [&](const std::string& node) { return cut_off_.contains(node); });
    return nodes;
  }

  // What a lost node has broken off is done again without it.
  template <typename Work>
  auto until_none_is_lost(Work work) {
    while (true) {
      const Names nodes = reachable();
      auto result = work(nodes);
      if (reachable() == nodes) return result;
    }
  }

  Measurements together(const std::string& check, const Settings& settings) {
    return until_none_is_lost([&](const Names& nodes) { return in_teams({check}, {nodes}, settings); });
  }

  void find_bad_paths() {
    begin_("network: all-reduce and rails, in pairs");
    Topology topology;
    for (const auto& [name, node] : evidence_.nodes) {
      if (!node.place.leaf.empty()) topology[name] = node.place.leaf;
    }
    const RunTeams run = [&](const std::vector<Names>& teams) {
      Measurements views = in_teams({"allreduce", "rails"}, teams, {});
      std::ranges::copy_if(views, std::back_inserter(evidence_.rails),
                           [](const auto& view) { return view.check == "rails"; });
      return views;
    };
    evidence_.blame =
        until_none_is_lost([&](const Names& nodes) { return investigate(nodes, topology, thresholds_, run).findings; });
    // Such a node would stop every collective that it took part in.
    for (const Finding& finding : evidence_.blame) {
      if (finding.verdict == Verdict::fault && reachable().size() > 1) cut_off_.insert(finding.node);
    }
  }

  void draw_pairs() {
    begin_("network: random pairs at once");
    Settings settings{{probes::pairings_setting, pairing_rounds}, {probes::draw_seed_setting, evidence_.started}};
    evidence_.pairings = together("allreduce", settings);
    if (evidence_.pairings.size() < 4 || evidence_.pairings.front().transport != Transport::rdma) return;
    begin_("network: the same with adaptive routing off and on");
    settings[adaptive_routing_setting] = 0;
    evidence_.static_pairings = together("allreduce", settings);
    settings[adaptive_routing_setting] = 1;
    evidence_.adaptive_pairings = together("allreduce", settings);
  }

  // A first, short run shows how many iterations fill a tenth of the burn's time. If it fails anywhere, it stands.
  void load_network() {
    begin_("network: all-to-all");
    NetworkLoad load{.before = look({"gpu", "fabric"}), .views = together("alltoall", {})};
    const bool sound = !load.views.empty() && std::ranges::all_of(load.views, [](const Measurement& view) {
      return view.outcome == Outcome::verified;
    });
    const auto gb_per_s = sound ? figure_of(load.views.front()) : std::nullopt;
    const double seconds = std::min(evidence_.burn_seconds / 10, longest_load_seconds);
    if (gb_per_s && seconds > load.views.front().seconds && !settings_.contains("alltoall.iterations")) {
      const double iterations = seconds * *gb_per_s * 1e9 / load.views.front().figures.at("bytes");
      load.before = look({"gpu", "fabric"});
      load.views = together("alltoall", {{"alltoall.iterations", std::llround(std::clamp(iterations, 8.0, 1e4))}});
    }
    load.after = look({"gpu", "fabric"});
    evidence_.load = std::move(load);
  }

  void network() {
    find_bad_paths();
    if (reachable().size() > 1) draw_pairs();
    load_network();
  }

  Examiners& examiners_;
  const Thresholds& thresholds_;
  const Settings& settings_;
  Evidence& evidence_;
  const std::function<void(const std::string&)>& begin_;
  std::set<std::string> cut_off_;
};

}  // namespace

void conduct_campaign(Examiners& examiners, const Thresholds& thresholds, const Settings& settings, Evidence& evidence,
                      const std::function<void(const std::string& phase)>& begin) {
  Campaign(examiners, thresholds, settings, evidence, begin).conduct();
}

}  // namespace sanity::certify
