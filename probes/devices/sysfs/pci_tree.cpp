#include "probes/devices/sysfs/pci_tree.hpp"

#include <algorithm>

#include "base/system_files.hpp"

namespace sanity::probes {
namespace {

std::optional<EventSource> kind_of(const fs::path& device) {
  constexpr std::string_view nvidia = "0x10de";
  constexpr std::string_view mellanox = "0x15b3";
  const std::string vendor = first_line(device / "vendor");
  const std::string type = first_line(device / "class");
  if (vendor == nvidia && type.starts_with("0x03")) return EventSource::gpu;
  if (vendor == nvidia && type.starts_with("0x0680")) return EventSource::nvswitch;
  // A failed adapter may have lost its RDMA device already.
  std::error_code missing;
  if ((vendor == mellanox && type.starts_with("0x02")) || fs::exists(device / "infiniband", missing)) {
    return EventSource::adapter;
  }
  return std::nullopt;
}

}  // namespace

bool PciDevice::is_at_or_below(std::string_view other) const {
  return slot_of(address) == slot_of(other) || std::ranges::count(path, fs::path(other)) > 0;
}

std::vector<PciDevice> devices_that_jobs_use(const fs::path& root) {
  std::vector<PciDevice> devices;
  for (const fs::path& link : entries_of(root / "sys/bus/pci/devices")) {
    std::error_code vanished;
    if (const auto kind = kind_of(link)) devices.push_back({*kind, link.filename(), fs::canonical(link, vanished)});
  }
  return devices;
}

}  // namespace sanity::probes
