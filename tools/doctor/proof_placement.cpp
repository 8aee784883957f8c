#include "tools/doctor/proof_placement.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "slurm/client.hpp"

namespace sanity::doctor {
namespace {

// Each is a call to the controller.
constexpr std::size_t most_trials = 48;
constexpr std::time_t as_good_as_now = 10;

struct PartitionRoom {
  std::string name;
  bool is_default = false;
  bool has_room = false;
  bool has_gpus = false;
};

// Those with a free node first, and among them the default one.
std::vector<PartitionRoom> partitions_to_try(const slurm::Commands& commands, const ProofOptions& options) {
  std::vector<PartitionRoom> partitions;
  std::set<std::string> names;
  bool node_is_known = options.node.empty();
  for (slurm::Row& row : commands.table("sinfo", {"--all", "--Node"}, {"NodeList", "Partition", "StateLong", "Gres"})) {
    const std::string name = row["Partition"].substr(0, row["Partition"].find('*'));
    names.insert(name);
    if (!options.node.empty() && row["NodeList"] != options.node) continue;
    node_is_known = true;
    if (!options.partition.empty() && name != options.partition) continue;
    auto partition = std::ranges::find(partitions, name, &PartitionRoom::name);
    if (partition == partitions.end())
      partition = partitions.insert(partition, {name, row["Partition"].ends_with('*')});
    partition->has_room = partition->has_room || row["StateLong"] == "idle" || row["StateLong"] == "mixed";
    partition->has_gpus = partition->has_gpus || row["Gres"].find("gpu") != std::string::npos;
  }
  if (!node_is_known) throw InputError(fmt::format("Slurm has no node '{}'.", printable(options.node, 80)));
  if (!options.partition.empty() && !names.contains(options.partition)) {
    throw InputError(
        fmt::format("Slurm has no partition '{}'; it has {}.", printable(options.partition, 80), join(names)));
  }
  if (partitions.empty() && !options.partition.empty())
    throw InputError(fmt::format("the partition {} does not have {}.", options.partition, options.node));
  std::ranges::stable_sort(partitions, std::greater<>(),
                           [](const auto& one) { return std::pair(one.has_room, one.is_default); });
  return partitions;
}

// The empty name is the user's default.
Names accounts_to_try(const Submitter& submitter, const ProofOptions& options) {
  if (!options.account.empty()) return {options.account};
  Names accounts = {""};
  const CommandResult listed = submitter.run(
      "sacctmgr", {"--noheader", "--parsable2", "show", "associations", "user=" + submitter.name(), "format=account"},
      20s);
  for (const std::string& account : listed.succeeded ? split(listed.output, "\n") : Lines()) {
    if (std::ranges::count(accounts, account) == 0) accounts.push_back(account);
  }
  return accounts;
}

Names reservations_to_try(const Config& config, const ProofOptions& options) {
  if (!options.reservation.empty()) return {options.reservation};
  Names names = {""};
  for (const auto& [name, nodes] : slurm::Client(config).reservations(0s)) {
    // Ours keep nodes for a job that restarts, or for a retest.
    if (!name.starts_with("sanity-")) names.push_back(name);
  }
  return names;
}

// "sbatch: Job 7 to start at 1798572412 using 1 processors on nodes n1 in partition train"
std::time_t start_in(const std::string& output) {
  constexpr std::string_view before = " to start at ";
  const auto at = output.find(before);
  return at == std::string::npos ? 0 : slurm::number(output.substr(at + before.size()));
}

}  // namespace

// A site may refuse a job without a GPU, which the proof otherwise need not wait for.
std::vector<Arguments> ways_to_try(const Config& config, const Submitter& submitter, const ProofOptions& options) {
  const auto partitions = partitions_to_try(submitter.commands(), options);
  const Names accounts = accounts_to_try(submitter, options);
  std::multimap<int, Arguments> ways;
  for (const std::string& reservation : reservations_to_try(config, options)) {
    for (const std::string& account : accounts) {
      for (int rank = 0; const PartitionRoom& partition : partitions) {
        Arguments way = {"--partition=" + partition.name};
        if (!account.empty()) way.push_back("--account=" + account);
        if (!reservation.empty()) way.push_back("--reservation=" + reservation);
        const int cost = rank++ + static_cast<int>(way.size());
        ways.emplace(cost, way);
        way.emplace_back("--gres=gpu:1");
        if (partition.has_gpus) ways.emplace(cost + 1, way);
      }
    }
  }
  std::vector<Arguments> chosen;
  for (const auto& [cost, way] : ways) {
    if (chosen.size() < most_trials) chosen.push_back(way);
  }
  return chosen;
}

std::string complaint_in(const std::string& output) {
  Lines lines = split(output, "\n");
  for (std::string& line : lines) {
    for (const std::string_view prefix : {"sbatch: ", "srun: ", "error: ", "allocation failure: "}) {
      if (line.starts_with(prefix)) line.erase(0, prefix.size());
    }
  }
  return printable(join(lines, "; "), 300);
}

PlacementChoice choose_placement(const Submitter& submitter, const Arguments& job, std::vector<Arguments>& ways) {
  PlacementChoice choice;
  std::time_t earliest = 0;
  Lines complaints;
  for (const Arguments& way : std::vector(ways)) {
    Arguments trial = way;
    trial.emplace_back("--test-only");
    trial.insert(trial.end(), job.begin(), job.end());
    const CommandResult result = submitter.run("sbatch", trial);
    if (!result.succeeded) {
      const std::string complaint = complaint_in(result.output);
      if (complaints.size() < 3 && std::ranges::count(complaints, complaint) == 0) complaints.push_back(complaint);
      std::erase(ways, way);
      continue;
    }
    const std::time_t start = start_in(result.output);
    if (!choice.options || start < earliest - as_good_as_now) {
      choice.options = way;
      earliest = start;
    }
    if (start <= std::time(nullptr) + as_good_as_now) break;
  }
  if (choice.options) std::erase(ways, *choice.options);
  choice.complaint = complaints.empty() ? "it has no partition with a node" : join(complaints, "; ");
  return choice;
}

}  // namespace sanity::doctor
