#include "probes/checks/communication/adapters.hpp"

#include <algorithm>

#include "base/system_files.hpp"
#include "probes/devices/sysfs/rdma_ports.hpp"
#include "probes/transport/socket.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

fs::path resolved(const fs::path& link) {
  std::error_code absent;
  return fs::canonical(link, absent);
}

Adapter find_port(const RdmaPort& port) {
  if (!fs::exists(port.folder)) throw ProbeFailure(Outcome::checker_error, "there is no such port");
  if (!port.is_active()) throw ProbeFailure(Outcome::device_error, "the port is not active");
  Adapter adapter{
      .name = port.name, .rdma = true, .line_gb_per_s = port.gbps() / 8, .pci_path = resolved(port.adapter / "device")};
  for (const fs::path& folder : entries_of(port.adapter / "device/net")) {
    const std::string interface = folder.filename();
    // An interface counts its port from 0.
    const int number = static_cast<int>(leading_number(folder / "dev_port")) + 1;
    if (const Interface found = find_interface(interface);
        found.up && !found.address.empty() && port.folder.filename() == std::to_string(number)) {
      adapter.interface = interface;
      adapter.address = found.address;
    }
  }
  return adapter;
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
          .pci_path = resolved(sysroot / "sys/class/net" / name / "device")};
}

Nearest nearest_device(const fs::path& sysroot, const Adapter& adapter, const std::vector<Device>& devices) {
  const auto shared_bridges = [&](const Device& device) {
    // Drivers give the bus address in either case, with or without a domain of eight digits and the function.
    std::string id = lower(device.bus_id);
    if (id.find(':') == 8) id.erase(0, 4);
    if (id.find('.') == std::string::npos) id += ".0";
    const fs::path path = resolved(sysroot / "sys/bus/pci/devices" / id);
    const auto parting = std::ranges::mismatch(path, adapter.pci_path).in1;
    const auto root =
        std::find_if(path.begin(), parting, [](const fs::path& part) { return part.string().starts_with("pci"); });
    return std::distance(root, parting);
  };
  const Device& best = *std::ranges::max_element(devices, {}, shared_bridges);
  return {best, shared_bridges(best) > 0};
}

}  // namespace sanity::probes
