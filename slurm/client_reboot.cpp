// Has Slurm reboot a node.
#include "slurm/client.hpp"

namespace sanity::slurm {

void Client::reboot(const std::string& node, const std::string& reason) {
  commands_.call_once("scontrol", {"reboot", "reason=" + reason, node});
}

}  // namespace sanity::slurm
