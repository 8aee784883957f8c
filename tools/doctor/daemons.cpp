#include "tools/doctor/daemons.hpp"

#include <fmt/format.h>

#include "base/subprocess.hpp"

namespace sanity::doctor {

void describe_daemon(const HostFacts& host, const std::string& node, const Names& all, NodeAnswer& answer) {
  answer.traits[daemon_trait] = host.daemon_runs ? "running" : "not running";
  if (!host.daemon_runs) return;
  std::set<std::string> called = {node};
  const auto place = std::ranges::find(all, node);
  if (place != all.end()) called.insert(place + 1 == all.end() ? all.front() : place[1]);
  Subprocess call({{host.program("launch"), join(called, ",")}, inherit({"SLURM_CONF", "SLURM_CONF_SERVER"})}, 20s);
  if (call.finish().status() == 0) return;
  const std::string& key = host.config.daemon.key_file;
  answer.diagnostics.push_back(
      {Severity::warning, daemon_trait,
       fmt::format(
           "{}. See that it runs there, that port {} is open between the nodes, and that they have the same {} and "
           "the same time. Until then root's tests go through srun, and a node that dies is left to Slurm.",
           printable(call.last_line(), 200), host.config.daemon.port, key.empty() ? "MUNGE key" : key)});
}

}  // namespace sanity::doctor
