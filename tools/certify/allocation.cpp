#include "tools/certify/allocation.hpp"

#include <set>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "engine/node/shared_devices.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "slurm/client.hpp"

namespace sanity::certify {
namespace {

constexpr int minutes_besides_the_burn = 45;

Arguments agent_command(const CertifyOptions& options) {
  Arguments command{own_program("certify"), "--agent", "--device", options.device};
  if (!options.config.empty()) command.insert(command.end(), {"--config", fs::absolute(options.config)});
  if (!options.storage_dir.empty()) {
    command.insert(command.end(), {"--storage-dir", fs::absolute(options.storage_dir)});
  }
  return command;
}

// "gpu:h100:8(S:0-1),nvme:1"
int gpus_in(const std::string& gres) {
  int count = 0;
  for (const std::string& entry : split(gres, ",")) {
    const auto parts = split(entry.substr(0, entry.find('(')), ":");
    if (parts.size() > 1 && parts.front() == "gpu") count += static_cast<int>(parse_integer(parts.back(), 0, 1 << 10));
  }
  return count;
}

using NodeGpus = std::map<std::string, int>;

// The partition that was asked for; or else one that has all of the nodes, and the default one first.
std::pair<std::string, NodeGpus> choose_partition(const slurm::Commands& commands, const CertifyOptions& options) {
  const Names listed = expand_hostlist(join(split(options.nodes, " \t\r\n"), ","));
  std::map<std::string, NodeGpus> partitions;
  std::set<std::string> known;
  Names order;
  for (slurm::Row& row : commands.table("sinfo", {"--all", "--Node"}, {"NodeList", "Partition", "Gres"})) {
    const bool usual = row["Partition"].ends_with('*');
    const std::string name = row["Partition"].substr(0, row["Partition"].find('*'));
    if (!partitions.contains(name)) order.insert(usual ? order.begin() : order.end(), name);
    partitions[name][row["NodeList"]] = gpus_in(row["Gres"]);
    known.insert(row["NodeList"]);
  }
  for (const std::string& node : listed) {
    if (!known.contains(node)) throw InputError(fmt::format("Slurm has no node named {}.", printable(node, 64)));
  }
  if (const std::string asked(trim(options.partition)); !asked.empty()) {
    if (!partitions.contains(asked)) {
      throw InputError(fmt::format("Slurm has no partition named {}; it has {}.", printable(asked, 64), join(order)));
    }
    order = {asked};
  } else if (listed.empty()) {
    throw InputError("the list names no node.");
  }
  for (const std::string& name : order) {
    const NodeGpus& all = partitions.at(name);
    if (!std::ranges::all_of(listed, [&](const std::string& node) { return all.contains(node); })) continue;
    NodeGpus chosen;
    for (const std::string& node : listed) chosen[node] = all.at(node);
    return {name, listed.empty() ? all : chosen};
  }
  throw InputError(options.partition.empty() ? "no one partition has all of these nodes; certify them in groups."
                                             : "that partition does not have all of these nodes.");
}

Launch plan_job(const Config& config, const CertifyOptions& options, Evidence& evidence) {
  const slurm::Commands commands(config.slurm_bin_dir, {});
  const slurm::Client slurm(config);
  const auto [partition, gpus] = choose_partition(commands, options);
  evidence.partition = partition;
  NodeStates states = slurm.all_node_states();
  Topology topology = slurm.topology();
  Names usable;
  std::set<int> counts;
  for (const auto& [name, count] : gpus) {
    NodeEvidence& node = evidence.nodes[name];
    node.place.leaf = topology[name];
    // A job that named such a node would wait for ever.
    if (const NodeState& state = states[name]; state.out_of_service || state.state.ends_with('*')) {
      const std::string why = state.reason.empty() ? "" : ": " + state.reason;
      node.lost = printable(fmt::format("it took no part, being {}{}", state.state, why), 250);
    } else {
      usable.push_back(name);
      counts.insert(count);
    }
  }
  if (usable.empty())
    throw InputError("all of these nodes are out of service; sanity-check retest runs on such nodes.");
  if (counts.size() > 1) throw InputError("these nodes differ in their number of GPUs; certify them in groups.");

  const std::string nodes = fmt::format("--nodes={}", usable.size());
  const std::string tasks = fmt::format("--ntasks={}", usable.size());
  // The step goes on when a node or a task is lost.
  Arguments step{nodes, tasks, "--mpi=none", "--input=all", "--no-kill", "--kill-on-bad-exit=0", "--wait=0"};
  std::ranges::move(agent_command(options), std::back_inserter(step));
  Launch launch = slurm.srun(std::move(step));

  // An srun --exclusive that makes its own job gives each task one CPU, and refuses --whole.
  const double burns = engine::nodes_per_device(config, usable.size());
  // The combined load begins again if it loses a node.
  const double minutes =
      burns * (evidence.burn_seconds + 2 * evidence.combined_seconds) / 60 + minutes_besides_the_burn;
  Arguments job{nodes, tasks, "--exclusive", "--mem=0", "--no-kill", "--job-name=sanity-check-certify"};
  job.insert(job.end(),
             {"--partition=" + partition, "--nodelist=" + join(usable, ","), fmt::format("--time={:.0f}", minutes)});
  if (*counts.begin() > 0) job.push_back(fmt::format("--gres=gpu:{}", *counts.begin()));
  // The site's default checks would end the job for the first bad node that they found.
  if (commands.call("salloc", {"--help"}).find("--sanity-check=") != std::string::npos) {
    job.emplace_back("--sanity-check=none");
  }
  job.insert(job.end(), options.slurm_options.begin(), options.slurm_options.end());
  job.insert(job.end(), launch.arguments.begin(), launch.arguments.end());
  launch.arguments = commands.launch("salloc", std::move(job)).arguments;
  return launch;
}

}  // namespace

Launch plan_agents(const Config& config, const CertifyOptions& options, Evidence& evidence) {
  if (uses_slurm(options)) return plan_job(config, options, evidence);
  evidence.nodes[probes::own_node_name()];
  return {agent_command(options), inherit({"*"})};
}

}  // namespace sanity::certify
