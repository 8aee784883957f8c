#include "tools/cli/nodes.hpp"

#include <cstdio>
#include <ctime>

#include "slurm/client.hpp"
#include "tools/cli/commands.hpp"

namespace sanity {

Fleet survey_fleet(const Config& config, const std::string& also) {
  std::optional<NodeStates> states;
  std::string failure;
  try {
    states = Slurm(config).node_states();
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  Fleet fleet = read_fleet(config, std::move(states), also);
  if (!fleet.states) {
    fleet.notes.insert(fleet.notes.begin(), "Slurm did not answer (" + failure +
                                                "), so others' drains are missing, and ours may have been resumed.");
  }
  return fleet;
}

int exit_status_of(const Fleet& fleet) {
  return fleet.states || fleet.has_files ? exit_healthy : exit_inconclusive;
}

int list_nodes(const Config& config, bool json) {
  const Fleet fleet = survey_fleet(config);
  const FleetReport report = make_fleet_report(fleet, config, std::time(nullptr));
  std::fputs((json ? to_json_text(report) : to_text(report)).c_str(), stdout);
  return exit_status_of(fleet);
}

}  // namespace sanity
