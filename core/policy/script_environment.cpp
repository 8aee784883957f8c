#include "core/policy/script_environment.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"

namespace sanity::inline core {
namespace {

using Counts = std::vector<std::int64_t>;

// Slurm writes 8, 8 and 4 as "8(x2),4".
Counts expand_counts(const std::string& text) {
  Counts counts;
  for (const std::string& run : split(text, ",")) {
    const auto parts = split(run, "(x)");
    const auto times = parts.size() > 1 ? parse_integer(parts[1], 1, static_cast<std::int64_t>(max_hosts)) : 1;
    counts.insert(counts.end(), times, parse_integer(parts.empty() ? run : parts[0], 0, 1 << 24));
  }
  return counts;
}

std::string compress_counts(const Counts& counts) {
  std::vector<std::string> runs;
  for (auto first = counts.begin(); first != counts.end();) {
    const auto end = std::find_if(first, counts.end(), [&](std::int64_t count) { return count != *first; });
    runs.push_back(end - first == 1 ? std::to_string(*first) : fmt::format("{}(x{})", *first, end - first));
    first = end;
  }
  return join(runs, ",");
}

// From "16" or "h100:8,a100:8".
std::string gpus_on(const Names& nodes, const std::string& asked, const CountGpus& count_gpus) {
  std::vector<std::string> kinds;
  for (const std::string& kind : split(asked, ",")) {
    const std::string type = kind.substr(0, kind.rfind(':') + 1);
    const auto count = count_gpus(type.substr(0, type.rfind(':')), nodes);
    if (count > 0) kinds.push_back(type + std::to_string(count));
  }
  return kinds.empty() ? asked : join(kinds, ",");
}

}  // namespace

ScriptStart script_start(const RestartLog& restart_log, int restart) {
  const RestartEntry* cause = restart_log.ended(restart_log.last_script_start_before(restart));
  if (cause == nullptr) cause = restart_log.ended(restart - 1);
  return {restart_log.script_starts_before(restart), cause == nullptr ? "" : cause->reason};
}

Environment for_fewer_nodes(const Environment& given, const Names& nodes, const CountGpus& count_gpus) {
  const Names all = expand_hostlist(given.at("SLURM_JOB_NODELIST"));
  const std::set<std::string> kept(nodes.begin(), nodes.end());
  const auto counts_of_kept = [&](const std::string& name) {
    const Counts counts = expand_counts(given.at(name));
    if (counts.size() != all.size()) throw InputError(name + " does not match the job's nodes");
    Counts some;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (kept.contains(all[i])) some.push_back(counts[i]);
    }
    return some;
  };
  Environment changed;
  for (const auto& [name, value] : given) {
    if (name == "SLURM_JOB_NODELIST" || name == "SLURM_NODELIST") {
      changed[name] = compress_hostlist(nodes);
    } else if (name == "SLURM_JOB_NUM_NODES" || name == "SLURM_NNODES") {
      changed[name] = std::to_string(nodes.size());
    } else if (name == "SLURM_TASKS_PER_NODE" || name == "SLURM_JOB_CPUS_PER_NODE") {
      changed[name] = compress_counts(counts_of_kept(name));
    } else if (name == "SLURM_NTASKS" || name == "SLURM_NPROCS") {
      const Counts tasks = counts_of_kept("SLURM_TASKS_PER_NODE");
      changed[name] = std::to_string(std::reduce(tasks.begin(), tasks.end()));
    } else if (name == "SLURM_GPUS") {
      changed[name] = gpus_on(nodes, value, count_gpus);
    }
  }
  return changed;
}

}  // namespace sanity::inline core
