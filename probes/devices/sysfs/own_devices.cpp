#include "probes/devices/sysfs/own_devices.hpp"

#include <unistd.h>

#include <array>
#include <climits>

#include "base/spawn.hpp"
#include "base/system_files.hpp"

namespace sanity::probes {
namespace {

// One that is bound to another driver, such as vfio-pci, is not for CUDA to use.
bool is_our_gpu(const fs::path& device) {
  std::error_code unbound;
  const fs::path driver = fs::read_symlink(device / "driver", unbound).filename();
  return first_line(device / "vendor") == "0x10de" && first_line(device / "class").starts_with("0x03") &&
         (unbound || driver == "nvidia");
}

}  // namespace

Selection all_devices(const fs::path& sysroot) {
  std::error_code error;
  // The bus counts too: the CPU must not stand in for GPUs whose driver did not load.
  if (std::ranges::any_of(entries_of(sysroot / "sys/bus/pci/devices"), is_our_gpu)) return {.kind = DeviceKind::cuda};
  return {.kind = fs::exists(sysroot / "dev/nvidiactl", error) ? DeviceKind::cuda : DeviceKind::cpu};
}

std::string own_node_name() {
  if (std::string name = variable("SLURMD_NODENAME"); !name.empty()) return name;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string_view name = host.data();
  return std::string(name.substr(0, name.find('.')));
}

}  // namespace sanity::probes
