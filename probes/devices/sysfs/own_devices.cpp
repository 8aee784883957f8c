#include "probes/devices/sysfs/own_devices.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <fstream>

#include "base/process.hpp"

namespace sanity::probes {
namespace {

namespace fs = std::filesystem;

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// One that is bound to another driver, such as vfio-pci, is not for CUDA to use.
bool is_our_gpu(const fs::path& device) {
  std::error_code unbound;
  const fs::path driver = fs::read_symlink(device / "driver", unbound).filename();
  return first_word(device / "vendor") == "0x10de" && first_word(device / "class").starts_with("0x03") &&
         (unbound || driver == "nvidia");
}

}  // namespace

Selection all_devices(const fs::path& sysroot) {
  std::error_code error;
  // The bus counts too: the CPU must not stand in for GPUs whose driver did not load.
  for (const auto& device : fs::directory_iterator(sysroot / "sys/bus/pci/devices", error)) {
    if (is_our_gpu(device.path())) return {.kind = DeviceKind::cuda};
  }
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
