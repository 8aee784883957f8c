#include "tools/cli/nodes.hpp"

#include <cstdio>
#include <ctime>

#include "slurm/client.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {

report::Fleet survey_fleet(const Config& config, const std::string& also) {
  std::optional<NodeStates> states;
  std::string failure;
  try {
    states = slurm::Client(config).all_node_states();
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  report::Fleet fleet = report::read_fleet(config, std::move(states), also);
  if (!fleet.states) {
    fleet.notes.insert(fleet.notes.begin(), "Slurm did not answer (" + failure +
                                                "), so others' drains are missing, and ours may have been resumed.");
  }
  return fleet;
}

int exit_status_of(const report::Fleet& fleet) {
  return fleet.states || fleet.has_files ? exit_healthy : exit_inconclusive;
}

namespace {

int list_nodes(const Config& config, bool json) {
  const report::Fleet fleet = survey_fleet(config);
  const report::FleetReport report = report::make_fleet_report(fleet, config, std::time(nullptr));
  std::fputs((json ? report::to_json_text(report) : report::to_text(report)).c_str(), stdout);
  return exit_status_of(fleet);
}

}  // namespace

void add_nodes_command(CommandLine& line) {
  line.add({"nodes", "Show what is drained and why, and which nodes are in doubt.",
            "0 pass, warn or skipped; 1 slow or fault; 3 inconclusive",
            [&line] { return list_nodes(line.config(), line.json()); }});
}

}  // namespace sanity::cli
