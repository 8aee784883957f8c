// The fleet's vote on the digest of gemm's fixed workload. Each node publishes a ballot, one of them counts all now and
// then, and each keeps a copy of the result, so that no job waits for shared_dir.
#pragma once

#include <compare>

#include "store/history/profile.hpp"

namespace sanity::store {

// GPUs with the same key should give the same bits.
struct DigestKey {
  std::string model;
  std::string workload;
  std::string driver;

  auto operator<=>(const DigestKey&) const = default;
};

struct DigestCount {
  DigestKey key;
  std::string digest;
  int gpus = 0;

  bool operator==(const DigestCount&) const = default;
};

using DigestCounts = std::vector<DigestCount>;

// One vote for each digest that a GPU which is still in the node has given of late.
DigestCounts ballot_of(const Profile& profile, const Baselines& baselines);
// The digests that have a clear majority, from a ballot for each node.
DigestCounts count_ballots(const std::vector<DigestCounts>& ballots);

void write_ballot(const fs::path& node_folder, const DigestCounts& ballot, std::int64_t now);
// Counts the ballots in shared_dir if it is this node's turn, and copies the result to state_dir. It may hang or throw.
void refresh_fleet_digests(const Config& config, std::int64_t now);
// From that copy. None, if it is missing or damaged.
DigestCounts read_fleet_digests(const Config& config);

}  // namespace sanity::store
