#include "tools/doctor/round.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "core/config/hostlist.hpp"
#include "engine/team/coordinator.hpp"
#include "slurm/client.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/slurm_files.hpp"

namespace sanity::doctor {
namespace {

using NodeSet = std::set<std::string>;

std::string text_or_nothing(const fs::path& file) {
  try {
    return read_file(file);
  } catch (const std::system_error&) {
    return "";
  }
}

// FNV-1a, which unlike std::hash is the same in every build.
std::string checksum(std::string_view text) {
  std::uint32_t hash = 0x811c9dc5;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x01000193;
  return fmt::format("checksum {:08x}", hash);
}

std::string checksum_of(const Config& config) {
  if (config.file.empty()) return "none";
  std::string text = text_or_nothing(config.file);
  for (const fs::path& file : files_matching(config.file.string() + ".d/*.conf")) text += text_or_nothing(file);
  return checksum(text);
}

// One node that cannot be reached aborts srun's whole launch, so those that Slurm knows of are left out.
std::map<std::string, bool> nodes_in_reach(const Config& config, const std::string& hostlist) {
  std::map<std::string, bool> in_reach;
  for (slurm::Row& row :
       slurm::Commands(config.slurm_bin_dir, {}).table("sinfo", {"--all", "--Node"}, {"NodeList", "StateLong"})) {
    in_reach[row["NodeList"]] = row["StateLong"].find_first_of("*~#%^") == std::string::npos;
  }
  if (hostlist.empty()) return in_reach;
  std::map<std::string, bool> chosen;
  for (const std::string& node : expand_hostlist(hostlist)) {
    if (!in_reach.contains(node)) throw InputError(fmt::format("Slurm has no node '{}'.", printable(node, 80)));
    chosen[node] = in_reach[node];
  }
  return chosen;
}

// A node that Slurm did not know to be dead may take the others' tasks with it. They are asked again without it.
// NOLINTNEXTLINE(misc-no-recursion)
NodeAnswers answers_of(const HostFacts& host, const NodeSet& nodes, std::string& complaint,
                       slurm::Placement placement = slurm::Placement::outside_job) {
  const Job job{.hostlist = join(nodes, ","), .nodes = {nodes.begin(), nodes.end()}};
  NodeSet left = nodes;
  // srun names such a node nowhere but in this message.
  const auto note_dead = [&](const std::string& line) {
    std::erase_if(left,
                  [&](const std::string& node) { return line.find("on node " + node + ":") != std::string::npos; });
  };
  engine::Coordinator coordinator(
      slurm::Client(host.config).start_step(job, placement, "none", {host.program("describe")}), job.nodes,
      {.patience = 60s, .on_chatter = note_dead});
  NodeAnswers answers;
  for (const auto& [node, reply] :
       coordinator.ask({.task = Task::describe, .subject = compress_hostlist(job.nodes), .last = true})) {
    if (!reply.text.empty()) answers[node] = Json::parse(reply.text);
  }
  if (complaint.empty()) complaint = coordinator.complaint();
  if (left.size() == nodes.size()) return answers;
  std::erase_if(left, [&](const std::string& node) { return answers.contains(node); });
  if (!left.empty()) answers.merge(answers_of(host, left, complaint));
  return answers;
}

}  // namespace

NodeAnswer describe(const SlurmFacts& slurm, const HostFacts& host) {
  NodeAnswer answer{{{"sanity-check", SANITY_VERSION}}, judge_installation(slurm, host)};
  Traits& traits = answer.traits;
  traits["Slurm"] = slurm.version;
  traits["driver"] = trim(text_or_nothing(host.config.sysroot / "sys/module/nvidia/version"));
  traits["configuration"] = host.config_error.empty() ? checksum_of(host.config) : "";
  if (slurm.written) {
    std::string settings;
    for (const auto& [key, values] : slurm.written->settings) settings += fmt::format("{}={}\n", key, join(values));
    traits["slurm.conf"] = checksum(settings);
  }
  std::erase_if(traits, [](const auto& trait) { return trait.second.empty(); });
  return answer;
}

Round ask_nodes(const SlurmFacts& slurm, const HostFacts& host, const std::string& hostlist) {
  NodeSet asked;
  NodeSet out_of_reach;
  try {
    for (const auto& [node, in_reach] : nodes_in_reach(host.config, hostlist))
      (in_reach ? asked : out_of_reach).insert(node);
  } catch (const slurm::Error& error) {
    return {0, {{Severity::mistake, "nodes", fmt::format("They were not compared, since {}.", error.what())}}};
  }
  std::string complaint;
  NodeAnswers answers = asked.empty() ? NodeAnswers() : answers_of(host, asked, complaint);
  // At some sites srun --no-allocate cannot start at all.
  if (answers.empty() && !asked.empty()) answers = answers_of(host, asked, complaint, slurm::Placement::by_daemons);
  Round round{answers.size()};
  round.diagnostics = compare_nodes(asked, answers, describe(slurm, host));
  if (answers.size() < asked.size() && !complaint.empty())
    round.diagnostics.front().text += " The first error: " + complaint;
  if (!out_of_reach.empty()) {
    round.diagnostics.push_back(
        {Severity::warning, "nodes", join(out_of_reach) + ": not responding, or powered down."});
  }
  return round;
}

}  // namespace sanity::doctor
