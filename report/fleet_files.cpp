#include <algorithm>
#include <future>

#include "report/fleet.hpp"

namespace sanity::report {
namespace {

// On a network file system the time goes into round trips, however few cores there are.
constexpr std::size_t readers = 16;

using Share = std::vector<std::pair<fs::path, NodeFiles*>>;

// Says what could not be read, of one node or of all.
std::vector<std::string> read_share(const Share& share, const std::string& only) {
  std::vector<std::string> unreadable;
  for (const auto& [folder, files] : share) {
    std::vector<std::string> untold;
    auto& notes = only.empty() || folder.filename() == only ? unreadable : untold;
    files->profile = store::read_profile(folder, notes).value_or(store::Profile());
    files->incidents = store::read_incidents(folder, notes);
    if (folder.filename() == only) files->exposures = store::read_exposures(folder, notes);
  }
  return unreadable;
}

}  // namespace

Fleet read_fleet(const Config& config, std::optional<NodeStates> states, const std::string& also) {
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
  std::vector<Share> shares(readers);
  for (; entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string node = entry->path().filename();
    if (fleet.states && !fleet.states->contains(node) && node != also) continue;
    NodeFiles* files = &fleet.files[node];
    shares[fleet.files.size() % readers].emplace_back(entry->path(), files);
  }
  fleet.has_files = !error;
  if (error) fleet.notes.push_back("cannot read " + config.shared_dir.string() + ": " + error.message() + lacking);

  std::vector<std::future<std::vector<std::string>>> pending;
  for (const Share& share : shares) {
    if (!share.empty()) pending.push_back(std::async(read_share, std::cref(share), also));
  }
  for (auto& reader : pending) std::ranges::move(reader.get(), std::back_inserter(fleet.notes));
  std::ranges::sort(fleet.notes);
  return fleet;
}

}  // namespace sanity::report
