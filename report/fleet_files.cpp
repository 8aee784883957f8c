// Reads the nodes' folders in shared_dir.
#include <algorithm>

#include "base/parallel.hpp"
#include "report/fleet.hpp"

namespace sanity::report {
namespace {

// Returns what could not be read, if the query is about this node.
Lines read_node_files(const fs::path& folder, const FleetQuery& query, NodeFiles& files) {
  Lines unreadable;
  files.profile = store::read_profile(folder, unreadable).value_or(store::Profile());
  const bool named = query.nodes.contains(folder.filename());
  if (!named && !query.nodes.empty()) return {};
  files.incidents = query.current_since ? store::read_current_incidents(folder, *query.current_since, unreadable)
                                        : store::read_incidents(folder, unreadable);
  if (named) files.exposures = store::read_exposures(folder, unreadable);
  return unreadable;
}

}  // namespace

Fleet read_fleet(const Config& config, std::optional<NodeStates> states, const FleetQuery& query) {
  Fleet fleet{.states = std::move(states)};
  const std::string lacking = ", so evidence, suspects and history are missing.";
  if (config.shared_dir.empty()) {
    fleet.notes.push_back("shared_dir is not set" + lacking);
    return fleet;
  }
  std::error_code error;
  fs::directory_iterator entry(config.shared_dir / "nodes", error);
  // No node has published anything yet.
  if (std::error_code ignored; error == std::errc::no_such_file_or_directory && fs::exists(config.shared_dir, ignored))
    error.clear();
  std::vector<std::pair<fs::path, NodeFiles*>> folders;
  for (; entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string node = entry->path().filename();
    if (!fleet.states || fleet.states->contains(node) || query.nodes.contains(node))
      folders.emplace_back(entry->path(), &fleet.files[node]);
  }
  fleet.has_files = !error;
  if (error) fleet.notes.push_back("cannot read " + config.shared_dir.string() + ": " + error.message() + lacking);

  std::vector<Lines> unreadable(folders.size());
  read_in_parallel(folders.size(), [&](std::size_t index) {
    unreadable[index] = read_node_files(folders[index].first, query, *folders[index].second);
  });
  for (Lines& of_node : unreadable) std::ranges::move(of_node, std::back_inserter(fleet.notes));
  std::ranges::sort(fleet.notes);
  return fleet;
}

}  // namespace sanity::report
