#include "probes/devices/cuda/slot.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/text.hpp"

namespace sanity::probes {
namespace {

constexpr std::array gigatransfers_by_generation = {2.5, 5.0, 8.0, 16.0, 32.0, 64.0};

bool is_virtual(const fs::path& sysroot) {
  std::ifstream cpuinfo(sysroot / "proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    if (line.starts_with("flags")) return line.find(" hypervisor") != std::string::npos;
  }
  return false;
}

}  // namespace

std::map<std::string, std::int64_t> read_slot(const fs::path& sysroot, const std::string& bus_id) {
  const auto port = sysroot / "sys/bus/pci/devices" / bus_id / "..";
  double gigatransfers = 0;
  std::int64_t width = 0;
  std::ifstream(port / "max_link_speed") >> gigatransfers;
  std::ifstream(port / "max_link_width") >> width;
  const auto* speed = std::ranges::find(gigatransfers_by_generation, gigatransfers);
  // A port that cannot be read shows a width of 255.
  if (speed == gigatransfers_by_generation.end() || width < 1 || width > 32 || is_virtual(sysroot)) return {};
  return {{"slot_generation", speed - gigatransfers_by_generation.begin() + 1}, {"slot_width", width}};
}

}  // namespace sanity::probes
