#include "tools/certify/allocation.hpp"

#include <unistd.h>

#include <set>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "engine/node/shared_devices.hpp"
#include "engine/node_arguments.hpp"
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
std::pair<std::string, NodeGpus> choose_partition(const slurm::Commands& commands, const CertifyOptions& options,
                                                  const Names& listed) {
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

// Only root can do without a job, and whoever gives options for one wants one.
bool can_go_outside_job(const CertifyOptions& options) {
  return geteuid() == 0 && options.slurm_options.empty();
}

// Those that take part. Of a whole partition, the nodes that are out of service do only if all are: somebody may be at
// work on one.
Names enter_nodes(const slurm::Client& slurm, const CertifyOptions& options, const NodeGpus& gpus, bool named,
                  NodeStates& states, Evidence& evidence) {
  Topology topology = slurm.topology();
  const bool all_out = std::ranges::all_of(gpus, [&](const auto& node) { return states[node.first].out_of_service; });
  const bool takes_drained = can_go_outside_job(options) && (named || all_out);
  const auto tenancies = takes_drained ? slurm.tenancies() : std::map<std::string, slurm::Tenancy>();
  Names usable;
  for (const auto& [name, count] : gpus) {
    NodeEvidence& node = evidence.nodes[name];
    node.place.leaf = topology[name];
    const NodeState& state = states[name];
    const bool can_be_unused = state.unused || (tenancies.contains(name) && !state.down);
    // A job that named such a node would wait for ever.
    if (state.state.ends_with('*') || (state.out_of_service && !(takes_drained && can_be_unused))) {
      const std::string why = state.reason.empty() ? "" : ": " + state.reason;
      node.lost = printable(fmt::format("it took no part, being {}{}", state.state, why), 250);
    } else {
      usable.push_back(name);
    }
  }
  if (!usable.empty()) return usable;
  throw InputError(
      takes_drained
          ? "all of these nodes are down, or do not answer."
          : "all of these nodes are out of service; only root can certify such nodes, and with no --slurm-option.");
}

std::chrono::minutes longest_run(const Config& config, const Evidence& evidence, std::size_t nodes) {
  const double burns = engine::nodes_per_device(config, nodes);
  // The combined load begins again if it loses a node.
  return std::chrono::minutes(std::lround(burns * (evidence.burn_seconds + 2 * evidence.combined_seconds) / 60) +
                              minutes_besides_the_burn);
}

// The step goes on when a node or a task is lost.
Launch step_of_agents(const slurm::Client& slurm, const CertifyOptions& options, const Names& nodes, bool outside_job) {
  Arguments step{fmt::format("--nodes={}", nodes.size()),
                 fmt::format("--ntasks={}", nodes.size()),
                 "--mpi=none",
                 "--input=all",
                 "--no-kill",
                 "--kill-on-bad-exit=0",
                 "--wait=0"};
  if (outside_job)
    step.insert(step.end(), {"--no-allocate", "--propagate=NONE", "--disable-status", "--quiet",
                             "--nodelist=" + compress_hostlist(nodes)});
  std::ranges::move(agent_command(options), std::back_inserter(step));
  if (outside_job) step.emplace_back("--outside-job");
  return slurm.srun(std::move(step));
}

// If it does need one, tells of a reservation that the job will wait for, which salloc would not.
bool needs_no_job(const slurm::Client& slurm, const CertifyOptions& options, const NodesWanted& wanted,
                  NodeStates& states) {
  const bool drained = std::ranges::any_of(wanted.nodes, [&](const auto& node) { return states[node].out_of_service; });
  if (drained) return true;
  auto reservations = slurm.list_reservations(wanted.length);
  std::erase_if(reservations, [&](const slurm::ListedReservation& each) {
    return !engine::is_sites_own(each) ||
           std::ranges::none_of(wanted.nodes, [&](const auto& node) { return each.nodes.contains(node); });
  });
  if (reservations.empty()) return false;
  if (can_go_outside_job(options) && reserved_for_others(reservations, wanted.nodes, wanted.reservation).empty())
    return true;
  if (wanted.reservation.empty() && options.slurm_options.empty()) {
    std::fprintf(
        stderr, "certify: the job must wait for the end of the reservation %s, unless you name it with --reservation\n",
        printable(reservations.front().name, 64).c_str());
  }
  return false;
}

AgentsPlan plan_on_cluster(const Config& config, const CertifyOptions& options, Evidence& evidence) {
  const slurm::Commands commands(config.slurm_bin_dir, {});
  const slurm::Client slurm(config);
  const engine::NodeArguments asked = engine::read_node_arguments(options.nodes, options.wait);
  const auto [partition, gpus] = choose_partition(commands, options, asked.nodes);
  evidence.partition = partition;
  NodeStates states = slurm.all_node_states();
  const Names usable = enter_nodes(slurm, options, gpus, !asked.nodes.empty(), states, evidence);
  std::set<int> counts;
  for (const std::string& node : usable) counts.insert(gpus.at(node));
  if (counts.size() > 1) throw InputError("these nodes differ in their number of GPUs; certify them in groups.");

  const std::chrono::minutes length = longest_run(config, evidence, usable.size());
  const NodesWanted wanted{usable, length, std::string(trim(options.reservation)), asked.wait,
                           config.limits.controller_wait};
  engine::require_reservation(slurm, wanted.reservation);
  if (needs_no_job(slurm, options, wanted, states)) return {step_of_agents(slurm, options, usable, true), wanted};

  Launch launch = step_of_agents(slurm, options, usable, false);
  const std::string nodes = fmt::format("--nodes={}", usable.size());
  const std::string tasks = fmt::format("--ntasks={}", usable.size());
  // An srun --exclusive that makes its own job gives each task one CPU, and refuses --whole.
  Arguments job{nodes, tasks, "--exclusive", "--mem=0", "--no-kill", "--job-name=sanity-check-certify"};
  job.insert(job.end(),
             {"--partition=" + partition, "--nodelist=" + join(usable, ","), fmt::format("--time={}", length.count())});
  if (!wanted.reservation.empty()) job.push_back("--reservation=" + wanted.reservation);
  if (asked.wait && *asked.wait < engine::endless_wait)
    job.push_back(fmt::format("--immediate={}", std::max<std::int64_t>(1, asked.wait->count())));
  if (*counts.begin() > 0) job.push_back(fmt::format("--gres=gpu:{}", *counts.begin()));
  // The site's default checks would end the job for the first bad node that they found.
  if (commands.call("salloc", {"--help"}).find("--sanity-check=") != std::string::npos) {
    job.emplace_back("--sanity-check=none");
  }
  job.insert(job.end(), options.slurm_options.begin(), options.slurm_options.end());
  job.insert(job.end(), launch.arguments.begin(), launch.arguments.end());
  launch.arguments = commands.launch("salloc", std::move(job)).arguments;
  return {std::move(launch)};
}

}  // namespace

AgentsPlan plan_agents(const Config& config, const CertifyOptions& options, Evidence& evidence) {
  if (uses_slurm(options)) return plan_on_cluster(config, options, evidence);
  evidence.nodes[probes::own_node_name()];
  return {{agent_command(options), inherit({"*"})}};
}

}  // namespace sanity::certify
