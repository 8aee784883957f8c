#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

namespace sanity::probes {

// The number that a sysfs file begins with, as in "4: ACTIVE" and "400 Gb/sec (4X NDR)"; otherwise 0.
inline double leading_number(const std::filesystem::path& file) {
  double number = 0;
  std::ifstream(file) >> number;
  return number;
}

inline bool is_active_port(const std::filesystem::path& port) {
  return leading_number(port / "state") == 4;
}

// Sorted, each as DEVICE/ports/NUMBER.
inline std::vector<std::filesystem::path> active_port_folders(const std::filesystem::path& sysroot) {
  std::vector<std::filesystem::path> ports;
  std::error_code absent;
  for (const auto& device : std::filesystem::directory_iterator(sysroot / "sys/class/infiniband", absent)) {
    for (const auto& port : std::filesystem::directory_iterator(device.path() / "ports", absent)) {
      if (is_active_port(port.path())) ports.push_back(port.path());
    }
  }
  std::ranges::sort(ports);
  return ports;
}

}  // namespace sanity::probes
