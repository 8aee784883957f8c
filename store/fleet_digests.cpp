#include "store/fleet_digests.hpp"

#include <algorithm>

#include "base/system_files.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(DigestKey, model, workload, driver)
SANITY_JSON_FIELDS(DigestCount, key, digest, gpus)

namespace {

constexpr int digests_format = 1;
constexpr std::string_view ballot_file = "digests.json";
constexpr std::string_view result_file = "fleet-digests.json";
constexpr std::int64_t count_every_seconds = 600;
constexpr std::int64_t vote_lasts_days = 30;
constexpr int fewest_nodes = 3;
constexpr int least_odds = 3;  // of the majority's GPUs to all others

struct Support {
  int gpus = 0;
  int nodes = 0;
};

DigestCounts read_digests(const fs::path& file, std::int64_t written_since) {
  try {
    const Json json = read_stored(file, digests_format);
    return json.at("time") >= written_since ? json.at("digests").get<DigestCounts>() : DigestCounts();
  } catch (const std::exception&) {
    return {};
  }
}

void write_digests(const fs::path& file, const DigestCounts& digests, std::int64_t now) {
  write_stored(file, digests_format, {{"time", now}, {"digests", digests}});
}

bool take_turn_to_count(const fs::path& shared_dir, std::int64_t now) {
  const fs::path turns = shared_dir / "digest-turns";
  const std::int64_t turn = now / count_every_seconds;
  fs::create_directories(turns);
  // Of all who make a folder at once, one succeeds, even over NFS.
  if (!fs::create_directory(turns / std::to_string(turn))) return false;
  // The last few stay, for nodes whose clocks lag.
  std::error_code gone;
  for (const fs::path& earlier : entries_of(turns)) {
    if (std::strtoll(earlier.filename().c_str(), nullptr, 10) < turn - 6) fs::remove(earlier, gone);
  }
  return true;
}

}  // namespace

DigestCounts ballot_of(const Profile& profile, const Baselines& baselines) {
  std::map<std::pair<DigestKey, std::string>, int> votes;
  for (const Baseline& baseline : baselines) {
    const auto gpu = std::ranges::find(profile.devices, baseline.series.device, &DeviceProfile::id);
    if (baseline.digest.empty() || gpu == profile.devices.end() || gpu->replaced ||
        baseline.used_on_day < profile.time / seconds_per_day - vote_lasts_days)
      continue;
    ++votes[{{gpu->fact("model"), baseline.series.workload, baseline.series.driver}, baseline.digest}];
  }
  DigestCounts ballot;
  for (const auto& [vote, gpus] : votes) ballot.push_back({vote.first, vote.second, gpus});
  return ballot;
}

DigestCounts count_ballots(const std::vector<DigestCounts>& ballots) {
  std::map<DigestKey, std::map<std::string, Support>> polls;
  for (const DigestCounts& ballot : ballots) {
    for (const DigestCount& vote : ballot) {
      Support& support = polls[vote.key][vote.digest];
      support.gpus += vote.gpus;
      ++support.nodes;
    }
  }
  DigestCounts agreed;
  for (const auto& [key, poll] : polls) {
    const auto first = std::ranges::max_element(poll, {}, [](const auto& entry) { return entry.second.gpus; });
    // Two GPUs do not go wrong in the same bits, so a rival that two give is as right as the first.
    const auto shared = std::ranges::count_if(poll, [](const auto& entry) { return entry.second.gpus > 1; });
    const Support& support = first->second;
    if (shared == 1 && support.nodes >= fewest_nodes && support.gpus >= least_odds * (std::ssize(poll) - 1))
      agreed.push_back({key, first->first, support.gpus});
  }
  return agreed;
}

void write_ballot(const fs::path& node_folder, const DigestCounts& ballot, std::int64_t now) {
  write_digests(node_folder / ballot_file, ballot, now);
}

void refresh_fleet_digests(const Config& config, std::int64_t now) {
  if (take_turn_to_count(config.shared_dir, now)) {
    std::vector<DigestCounts> ballots;
    for (const fs::path& node : entries_of(config.shared_dir / "nodes"))
      ballots.push_back(read_digests(node / ballot_file, now - vote_lasts_days * seconds_per_day));
    write_digests(config.shared_dir / result_file, count_ballots(ballots), now);
  }
  const DigestCounts agreed = read_digests(config.shared_dir / result_file, 0);
  if (agreed != read_fleet_digests(config)) write_digests(config.state_dir / result_file, agreed, now);
}

DigestCounts read_fleet_digests(const Config& config) {
  return config.shared_dir.empty() ? DigestCounts() : read_digests(config.state_dir / result_file, 0);
}

}  // namespace sanity::store
