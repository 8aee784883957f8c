#include "probes/checks/communication/adapters.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "base/system_files.hpp"
#include "probes/devices/sysfs/port_addresses.hpp"
#include "probes/devices/sysfs/rails.hpp"
#include "probes/transport/socket.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

constexpr const char* efa_has_no_single_rails = "EFA's plugin cannot be held to one port";

// RoCE names its interface, which may be a bond or a VLAN. One of IP over InfiniBand counts its port from 0.
std::vector<std::string> interfaces_of(const RdmaPort& port) {
  if (const auto gid = roce_gid(port)) return {gid->interface};
  std::vector<std::string> names;
  for (const fs::path& folder : entries_of(port.adapter / "device/net")) {
    if (static_cast<int>(leading_number(folder / "dev_port")) + 1 == port.number()) names.push_back(folder.filename());
  }
  return names;
}

Adapter find_port(const RdmaPort& port) {
  if (!fs::exists(port.folder)) throw ProbeFailure(Outcome::checker_error, "there is no such port");
  if (!port.is_active()) throw ProbeFailure(Outcome::device_error, "the port is not active");
  if (!port.is_infiniband_or_roce()) throw ProbeFailure(Outcome::not_applicable, efa_has_no_single_rails);
  Adapter adapter{
      .name = port.name, .rdma = true, .line_gb_per_s = port.gbps() / 8, .place = place_at(port.adapter / "device")};
  for (const std::string& interface : interfaces_of(port)) {
    if (const Interface found = find_interface(interface); found.up && !found.address.empty()) {
      adapter.interface = interface;
      adapter.address = found.address;
    }
  }
  return adapter;
}

fs::path host_bridge_of(const PciPlace& place) {
  return (place.bridges.empty() ? place.path : place.bridges.front()).parent_path();
}

}  // namespace

Adapter find_adapter(const fs::path& sysroot, const std::string& name) {
  if (name.find(':') != std::string::npos) return find_port({sysroot, name});
  const Interface found = find_interface(name);
  if (!found.exists) throw ProbeFailure(Outcome::checker_error, "there is no such interface");
  if (!found.up) throw ProbeFailure(Outcome::device_error, "the interface is down");
  if (found.address.empty()) throw ProbeFailure(Outcome::checker_error, "the interface has no address");
  return {.name = name,
          .interface = name,
          .address = found.address,
          .place = place_at(sysroot / "sys/class/net" / name / "device")};
}

Nearest nearest_device(const fs::path& sysroot, const Adapter& adapter, const std::vector<Device>& devices) {
  const auto merit = [&](const Device& device) {
    const PciPlace gpu = place_of(sysroot, device.bus_id);
    const bool same_processor = (!gpu.path.empty() && host_bridge_of(gpu) == host_bridge_of(adapter.place)) ||
                                (!gpu.numa_node.empty() && gpu.numa_node == adapter.place.numa_node);
    return std::tuple(same_processor, gpu.address == adapter.gpu, nearness(gpu, adapter.place));
  };
  const Device& best = *std::ranges::max_element(devices, {}, merit);
  return {best, std::get<0>(merit(best))};
}

RailPlan plan_rails(const WorkOrder& order, const std::vector<Device>& devices) {
  RailPlan plan{.why_none = "no rail is configured, and no RDMA port is active"};
  for (const std::string& name : order.rails) plan.rails[name] = {name};
  if (!order.rails.empty()) return plan;

  std::vector<std::string> bus_ids;
  for (const Device& device : devices) {
    if (is_gpu(device.kind)) bus_ids.push_back(device.bus_id);
  }
  if (!slingshot_adapters(order.sysroot).empty()) plan.why_none = "Slingshot's plugin cannot be held to one adapter";
  for (const Rail& rail : find_rails(order.sysroot, bus_ids)) {
    if (rail.port.is_infiniband_or_roce()) {
      const auto position = fmt::format("{} rail {:02} of GPU {:02}", rail.link_layer, rail.number, rail.gpu_number);
      plan.rails[position] = {rail.port.name, rail.gpu};
    } else {
      plan.why_none = efa_has_no_single_rails;
    }
  }
  return plan;
}

}  // namespace sanity::probes
