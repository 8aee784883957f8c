// What a vendor is sent of a node. It names no user, no administrator and no process.
#pragma once

#include "report/fleet.hpp"
#include "store/server.hpp"

namespace sanity::report {

// All of the kernel's messages of one kind from one device on one day.
struct KernelQuote {
  store::Entry entry;
  Lines lines;  // as the kernel wrote them; empty if they are not on file
};

struct VendorTicket {
  std::string node;
  std::int64_t time = 0;
  store::Server server;
  std::vector<store::DeviceProfile> devices;
  store::NodeIncidents incidents;
  std::optional<store::NodeIncident> fault;  // the latest failure of the hardware since the last repair; never a drill
  Lines commands;                            // that reproduce it
  std::vector<KernelQuote> kernel_log;       // the latest first
  Lines notes;
};

VendorTicket make_ticket(const NodeReport& report, store::Server server, std::int64_t now);

std::string to_text(const VendorTicket& ticket);
// One node's is the whole object. Several are listed under `nodes`.
std::string to_json_text(const std::vector<VendorTicket>& tickets);

}  // namespace sanity::report
