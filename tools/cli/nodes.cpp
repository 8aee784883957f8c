#include "tools/cli/nodes.hpp"

#include <cstdio>
#include <ctime>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "slurm/client.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {

report::Fleet survey_fleet(const Config& config, const report::FleetQuery& query) {
  std::optional<NodeStates> states;
  std::string failure;
  try {
    states = slurm::Client(config).all_node_states();
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  report::Fleet fleet = report::read_fleet(config, std::move(states), query);
  if (!fleet.states) {
    fleet.notes.insert(fleet.notes.begin(), "Slurm did not answer (" + failure +
                                                "), so others' drains are missing, and ours may have been resumed.");
  }
  return fleet;
}

int exit_status_of(const report::Fleet& fleet) {
  return fleet.states || fleet.has_files ? exit_healthy : exit_inconclusive;
}

Names nodes_in_lists(const Lines& lists) {
  Names nodes;
  std::set<std::string> seen;
  for (std::string& node : expand_hostlist(join(lists, ","))) {
    // It refuses what cannot be a node's name.
    store::node_folder({}, node);
    if (seen.insert(node).second) nodes.push_back(std::move(node));
  }
  if (nodes.empty() && !lists.empty()) throw InputError("the host list names no node.");
  return nodes;
}

void require_known(const report::Fleet& fleet, const Names& nodes) {
  Names unknown = nodes;
  std::erase_if(unknown, [&](const std::string& node) {
    return !fleet.states || fleet.states->contains(node) || fleet.files.contains(node);
  });
  if (unknown.empty()) return;
  throw InputError(fmt::format("Slurm has no node '{}', and no history of {} is on file.",
                               printable(compress_hostlist(unknown), 200), unknown.size() == 1 ? "it" : "them"));
}

namespace {

int list_nodes(const Config& config, const Names& nodes, bool json) {
  const std::int64_t now = std::time(nullptr);
  const report::FleetQuery query{{nodes.begin(), nodes.end()}, report::current_since(config, now)};
  const report::Fleet fleet = survey_fleet(config, query);
  require_known(fleet, nodes);
  const report::FleetReport report = report::make_fleet_report(fleet, config, now, query.nodes);
  std::fputs((json ? report::to_json_text(report) : report::to_text(report)).c_str(), stdout);
  return exit_status_of(fleet);
}

}  // namespace

void add_nodes_command(CommandLine& line) {
  const auto lists = std::make_shared<Lines>();
  CLI::App& nodes = line.add(
      {"nodes", "Show what is drained and why, and which nodes are in doubt.", fleet_exit_statuses,
       [&line, lists] { return list_nodes(line.config(), nodes_in_lists(*lists), line.json()); }, fleet_bad_input});
  nodes.add_option("nodes", *lists, "Only these, as in gpu[01-04]");
}

}  // namespace sanity::cli
