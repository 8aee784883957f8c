#include "probes/checks/communication/checks.hpp"

#include "probes/devices/sysfs/rdma_ports.hpp"

namespace sanity::probes {
namespace {

// By NCCL's name for its network. The plugin of HPC-X calls itself IBext.
Transport transport_named(const std::string& network) {
  if (network == "Socket") return Transport::tcp;
  return network.starts_with("IB") ? Transport::rdma : Transport::other;
}

}  // namespace

std::string note_transport(Probe& probe, const CollectiveContext& context) {
  const auto [library, network] = context.exchanger.transport();
  Reading reading{"transport",
                  {{"active_rdma_ports", std::ssize(active_rdma_ports(context.order.sysroot))}},
                  {{"library", library}}};
  // NCCL chooses a network even where it has no use for one.
  const bool networked = context.team.size() > 1 && !network.empty();
  if (networked) reading.facts["network"] = network;
  if (networked) probe.result.transport = transport_named(network);
  probe.result.readings.push_back(reading);
  return networked ? library + " over " + network : library;
}

}  // namespace sanity::probes
