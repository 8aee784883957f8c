#include "engine/node/traffic.hpp"

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "probes/devices/sysfs/rdma_ports.hpp"

namespace sanity::engine {
namespace {

// Far above what an idle node's daemons send, and far below what fills even gigabit Ethernet.
constexpr double busy_gb_per_s = 0.005;
// What our own worker left in the sockets' buffers is sent before so many samples are over.
constexpr int busy_samples = 4;

double bytes_so_far(const std::vector<probes::RdmaPort>& ports) {
  double bytes = 0;
  // Unlike /sys/class/net, this follows the network namespace.
  std::ifstream table("/proc/self/net/dev");
  for (std::string line; std::getline(table, line);) {
    const auto columns = split(line, ": ");
    if (columns.size() == 17 && columns[0] != "lo") bytes += std::stod(columns[1]) + std::stod(columns[9]);
  }
  // These count words of four bytes.
  for (const probes::RdmaPort& port : ports)
    bytes +=
        4 * static_cast<double>(port.counter("port_xmit_data").value_or(0) + port.counter("port_rcv_data").value_or(0));
  return bytes;
}

}  // namespace

double traffic_gb_per_s(const fs::path& sysroot, std::chrono::milliseconds window) {
  const auto ports = probes::active_rdma_ports(sysroot);
  const double before = bytes_so_far(ports);
  const auto start = Clock::now();
  std::this_thread::sleep_for(window);
  return (bytes_so_far(ports) - before) / seconds_since(start) / 1e9;
}

void excuse_stall(std::vector<Measurement>& views, bool ran_long, const std::function<double()>& sample) {
  // Both ends of a starved link wait. The first to give up has hung, and the other then loses its peer.
  const auto stalled = [&](const Measurement& view) {
    return !view.own && (view.outcome == Outcome::hung || (view.outcome == Outcome::device_error && ran_long));
  };
  if (std::ranges::none_of(views, stalled)) return;
  for (int taken = 0; taken < busy_samples; ++taken) {
    if (sample() < busy_gb_per_s) return;
  }
  for (Measurement& view : views) {
    if (!stalled(view)) continue;
    view.outcome = Outcome::hung;
    view.shared = true;
  }
}

double line_rate_gbps(const fs::path& sysroot, const std::string& interface) {
  double rate = 0;
  for (const probes::RdmaPort& port : probes::active_rdma_ports(sysroot)) rate += port.gbps();
  if (rate > 0 || interface.empty()) return rate;
  return std::max(0.0, leading_number(sysroot / "sys/class/net" / interface / "speed") / 1000);
}

}  // namespace sanity::engine
