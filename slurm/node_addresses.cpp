#include "slurm/node_addresses.hpp"

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "core/config/slurm_conf.hpp"

namespace sanity::slurm {

NodeAddresses read_node_addresses() {
  NodeAddresses addresses;
  try {
    for (const ConfLine& line : read_conf_lines(find_slurm_conf())) {
      auto listed = core::value_of(line, "nodeaddr");
      if (!listed) listed = core::value_of(line, "nodehostname");
      if (line.front().key != "nodename" || !listed) continue;
      const Names nodes = expand_hostlist(line.front().value);
      // An IPv6 address is no host list.
      const Names hosts = listed->find(':') == std::string::npos ? expand_hostlist(*listed) : split(*listed, ",");
      for (std::size_t i = 0; i < nodes.size() && !hosts.empty(); ++i)
        addresses[nodes[i]] = hosts[std::min(i, hosts.size() - 1)];
    }
  } catch (const std::runtime_error&) {
    return addresses;
  }
  return addresses;
}

std::string endpoint_of(const NodeAddresses& addresses, const std::string& node, int port) {
  const std::string& host = addresses.contains(node) ? addresses.at(node) : node;
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace sanity::slurm
