// Where the nodes are on the network, as far as slurm.conf says. The controller is not asked.
#pragma once

#include <map>
#include <string>

namespace sanity::slurm {

using NodeAddresses = std::map<std::string, std::string>;

// The NodeAddr, or else the NodeHostname, of each node that has one. Empty if the file cannot be read.
NodeAddresses read_node_addresses();

// "ADDRESS:PORT". A node that is not listed is found by its name.
std::string endpoint_of(const NodeAddresses& addresses, const std::string& node, int port);

}  // namespace sanity::slurm
