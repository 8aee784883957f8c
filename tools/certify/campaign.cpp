#include "tools/certify/campaign.hpp"

#include <set>

#include <fmt/format.h>

#include "base/interruption.hpp"
#include "base/json.hpp"
#include "core/protocol/burn_settings.hpp"
#include "probes/checks/communication/pairings.hpp"

namespace sanity::certify {
namespace {

constexpr int pairing_rounds = 8;
constexpr std::int64_t longest_retest_seconds = 60;
constexpr double longest_load_seconds = 30;

void note_live(Evidence& evidence, const std::string& node, const std::string& line) {
  if (auto dropout = probes::decode_dropout(line)) {
    dropout->node = node;
    std::fprintf(stderr, "certify: %s: %s\n", node.c_str(), printable(headline(from_outcome(*dropout)), 300).c_str());
    evidence.dropouts.push_back(std::move(*dropout));
  } else {
    const auto [device, point] = probes::decode_point(line);
    evidence.nodes.at(node).curves[device].push_back(point);
  }
}

void note_lost(Evidence& evidence, const std::string& node) {
  evidence.nodes.at(node).lost = fmt::format("it stopped answering, {:.0f} s after the start", evidence.seconds);
  std::fprintf(stderr, "certify: %s does not answer; going on without it\n", node.c_str());
}

void show_chatter(const std::string& line) {
  if (!trim(line).empty()) std::fprintf(stderr, "%s\n", printable(trim(line), 300).c_str());
}

bool all_verified(const Measurements& views) {
  return !views.empty() &&
         std::ranges::all_of(views, [](const Measurement& view) { return view.outcome == Outcome::verified; });
}

}  // namespace

Campaign::Campaign(Launch agents, const Config& config, const Settings& settings, Evidence& evidence,
                   ProgressLog& progress)
    : thresholds_(config.thresholds),
      settings_(settings),
      evidence_(evidence),
      progress_(progress),
      coordinator_(slurm::launch_step(std::move(agents)), answering(),
                   {.patience = config.limits.collective_hang_timeout,
                    .limit = {.tick = [&] { progress.tick(); }},
                    .first_answers_within = config.limits.prolog_budget,
                    .on_chatter = show_chatter,
                    .on_live = std::bind_front(note_live, std::ref(evidence)),
                    .on_reply =
                        [this](const Reply& reply) {
                          if (arriving_) std::ranges::copy(reply.measurements, std::back_inserter(*arriving_));
                        },
                    .on_silent = std::bind_front(note_lost, std::ref(evidence))}) {}

Names Campaign::answering() const {
  Names names;
  for (const auto& [name, node] : evidence_.nodes) {
    if (node.lost.empty()) names.push_back(name);
  }
  return names;
}

Names Campaign::reachable() const {
  Names nodes = answering();
  std::erase_if(nodes, [&](const std::string& node) { return cut_off_.contains(node); });
  return nodes;
}

void Campaign::require_agents() const {
  const std::string why = coordinator_.complaint().empty() ? "" : ": " + coordinator_.complaint();
  if (coordinator_.has_ended())
    throw std::runtime_error((coordinator_.has_started() ? "the job was ended" : "the job did not start") + why);
  if (answering().empty()) throw std::runtime_error("no node answers");
}

engine::Replies Campaign::ask(Command command, Measurements* into) {
  command.settings.insert(settings_.begin(), settings_.end());
  arriving_ = into;
  engine::Replies replies = coordinator_.ask(std::move(command));
  arriving_ = nullptr;
  require_agents();
  std::erase_if(replies, [&](const auto& reply) { return coordinator_.is_lost(reply.first); });
  return replies;
}

Measurements Campaign::look(const std::vector<std::string>& checks) {
  return engine::measurements_in(ask({.task = Task::measure, .checks = checks}));
}

void Campaign::burn_on(const Names& nodes, std::int64_t seconds, bool live, Measurements& into) {
  Command command{.task = Task::collect, .checks = {"burn"}, .settings = {{"burn.seconds", seconds}}, .live = live};
  if (live) command.settings[probes::stream_curve_setting] = 1;
  for (const std::string& node : nodes) command.teams.push_back({.members = {node}});
  ask(std::move(command), &into);
}

// Each node by itself, so that the loss of one costs the others nothing.
void Campaign::burn() {
  const auto seconds = static_cast<std::int64_t>(evidence_.burn_seconds);
  progress_.begin("burn", true);
  burn_on(answering(), seconds, true, evidence_.burn);
  for (const auto& [node, reply] : ask({.task = Task::describe})) {
    const Json facts = Json::parse(reply.text);
    if (facts.contains("inlet_celsius")) evidence_.nodes.at(node).inlet_celsius = facts["inlet_celsius"].get<double>();
  }
  std::set<std::string> slow;
  for (const Finding& finding : judge(evidence_.burn, thresholds_)) {
    if (finding.verdict == Verdict::slow && !finding.node.empty()) slow.insert(finding.node);
  }
  if (!slow.empty()) {
    progress_.begin("a second burn of " + printable(join(slow), 100));
    burn_on({slow.begin(), slow.end()}, std::min(seconds, longest_retest_seconds), false, evidence_.second_burn);
  }
  evidence_.health = look({"gpu", "kernel-log", "fabric"});
}

// The nodes are greeted anew each time, so that no team waits for one that has been lost.
Measurements Campaign::in_teams(const std::vector<std::string>& checks, const std::vector<Names>& teams,
                                Settings settings) {
  settings.insert(settings_.begin(), settings_.end());
  Measurements views = engine::teams_over_tcp(coordinator_, checks, settings)(teams);
  require_agents();
  std::erase_if(views, [&](const Measurement& view) { return coordinator_.is_lost(view.node); });
  return views;
}

template <typename Work>
auto Campaign::until_none_is_lost(Work work) {
  while (true) {
    const Names nodes = reachable();
    auto result = work(nodes);
    if (reachable() == nodes) return result;
  }
}

Measurements Campaign::together(const std::string& check, const Settings& settings) {
  return until_none_is_lost([&](const Names& nodes) { return in_teams({check}, {nodes}, settings); });
}

void Campaign::find_bad_paths() {
  progress_.begin("network: all-reduce and rails, in pairs");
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

void Campaign::draw_pairs() {
  progress_.begin("network: random pairs at once");
  Settings settings{{probes::pairings_setting, pairing_rounds}, {probes::draw_seed_setting, evidence_.started}};
  evidence_.pairings = together("allreduce", settings);
  if (evidence_.pairings.size() < 4 || evidence_.pairings.front().transport != Transport::rdma) return;
  progress_.begin("network: the same with adaptive routing off and on");
  settings[adaptive_routing_setting] = 0;
  evidence_.static_pairings = together("allreduce", settings);
  settings[adaptive_routing_setting] = 1;
  evidence_.adaptive_pairings = together("allreduce", settings);
}

// A first, short run shows how many iterations fill a tenth of the burn's time. If it fails anywhere, it stands.
void Campaign::load_network() {
  progress_.begin("network: all-to-all");
  NetworkLoad load{.before = look({"gpu", "fabric"}), .views = together("alltoall", {})};
  const auto gb_per_s = all_verified(load.views) ? figure_of(load.views.front()) : std::nullopt;
  const double seconds = std::min(evidence_.burn_seconds / 10, longest_load_seconds);
  if (gb_per_s && seconds > load.views.front().seconds && !settings_.contains("alltoall.iterations")) {
    const double iterations = seconds * *gb_per_s * 1e9 / load.views.front().figures.at("bytes");
    load.before = look({"gpu", "fabric"});
    load.views = together("alltoall", {{"alltoall.iterations", std::llround(std::clamp(iterations, 8.0, 1e4))}});
  }
  load.after = look({"gpu", "fabric"});
  evidence_.load = std::move(load);
}

// A device that has failed the burn could stop the all-reduces of all.
Names Campaign::fit_for_combined_load() const {
  Names nodes = reachable();
  for (const Measurement& burn : evidence_.burn) {
    if (burn.outcome != Outcome::verified) std::erase(nodes, burn.node);
  }
  return nodes;
}

// It takes only the loads that have worked by themselves. So the checkpoints are known to fit, too.
void Campaign::combine_loads() {
  Settings settings;
  if (all_verified(evidence_.load.views)) settings[with_allreduces_setting] = 1;
  if (all_verified(evidence_.storage)) settings[with_checkpoints_setting] = 1;
  if (settings.empty() || fit_for_combined_load().empty()) return;
  settings["burn.seconds"] = static_cast<std::int64_t>(evidence_.combined_seconds);
  progress_.begin("combined load");
  const bool as_one = settings.contains(with_allreduces_setting);
  for (Names nodes = fit_for_combined_load(); !nodes.empty(); nodes = fit_for_combined_load()) {
    std::vector<Names> teams(as_one ? 1 : nodes.size());
    for (std::size_t index = 0; index < nodes.size(); ++index) teams[as_one ? 0 : index].push_back(nodes[index]);
    Measurements found = in_teams({"burn"}, teams, settings);
    const bool broken_off = as_one && fit_for_combined_load() != nodes;
    // A wrong result may not come again, and a lost node explains none.
    std::ranges::copy_if(found, std::back_inserter(evidence_.combined), [&](const Measurement& measurement) {
      return !broken_off || (measurement.own && measurement.outcome == Outcome::wrong);
    });
    if (!broken_off) return;
  }
}

bool Campaign::have_kept(const Record& record) {
  try {
    coordinator_.ask({.task = Task::keep, .subject = record.node, .record = encode(record)});
    return !coordinator_.is_lost(record.node);
  } catch (const Interrupted&) {
    return false;
  }
}

void Campaign::conduct() {
  const auto wanted = [&](Dimension dimension) { return !evidence_.left_out.contains(dimension); };
  evidence_.job = Json::parse(ask({.task = Task::describe}).begin()->second.text).at("job");
  if (wanted(Dimension::compute)) burn();
  if (wanted(Dimension::network)) {
    find_bad_paths();
    if (reachable().size() > 1) draw_pairs();
    load_network();
  }
  if (wanted(Dimension::storage)) {
    progress_.begin("storage");
    evidence_.storage = together("storage", {});
  }
  if (evidence_.combined_seconds > 0) combine_loads();
}

}  // namespace sanity::certify
