#include "prolog/traffic.hpp"

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

#include "core/rdma_ports.hpp"
#include "core/text.hpp"
#include "prolog/descriptor.hpp"

namespace sanity {
namespace {

namespace fs = std::filesystem;

double bytes_so_far(const std::vector<fs::path>& ports) {
  double bytes = 0;
  // Unlike /sys/class/net, this follows the network namespace.
  std::ifstream table("/proc/self/net/dev");
  for (std::string line; std::getline(table, line);) {
    const auto columns = split(line, ": ");
    if (columns.size() == 17 && columns[0] != "lo") bytes += std::stod(columns[1]) + std::stod(columns[9]);
  }
  // These count words of four bytes.
  for (const fs::path& port : ports) {
    bytes += 4 * (leading_number(port / "counters/port_xmit_data") + leading_number(port / "counters/port_rcv_data"));
  }
  return bytes;
}

}  // namespace

double traffic_gb_per_s(const fs::path& sysroot) {
  const auto ports = active_port_folders(sysroot);
  const double before = bytes_so_far(ports);
  const auto start = Clock::now();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  return (bytes_so_far(ports) - before) / seconds_since(start) / 1e9;
}

double line_rate_gbps(const fs::path& sysroot, const std::string& interface) {
  double rate = 0;
  for (const fs::path& port : active_port_folders(sysroot)) rate += leading_number(port / "rate");
  if (rate > 0 || interface.empty()) return rate;
  return std::max(0.0, leading_number(sysroot / "sys/class/net" / interface / "speed") / 1000);
}

}  // namespace sanity
