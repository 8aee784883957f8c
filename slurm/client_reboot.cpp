// Has Slurm reboot a node.
#include "slurm/client.hpp"

namespace sanity::slurm {

// With `nextstate`, and on 22.05 with ASAP too, Slurm would take the drain off the node when it registers again.
// Without them the drain stays, and its reason gets " : reboot issued" at the end.
void Client::reboot(const std::string& node, const std::string& reason) {
  Arguments arguments = {"reboot", node};
  // 22.05 replaces a reason that has those words already, and the node would no longer be ours.
  if (const auto note = reason.find(" : reboot issued"); note != std::string::npos)
    arguments.insert(arguments.begin() + 1, "reason=" + reason.substr(0, note));
  try {
    // Once, since a request that got no answer may yet have been taken.
    commands_.call_once("scontrol", arguments);
  } catch (const Error&) {
    // scontrol's last word on that is "Unspecified error".
    for (const std::string& line : split(commands_.call_once("scontrol", {"show", "config"}), "\n")) {
      if (split(line, " =") == Lines{"RebootProgram", "(null)"}) throw Error("slurm.conf has no RebootProgram");
    }
    throw;
  }
}

}  // namespace sanity::slurm
