#include <net/if_arp.h>

#include <array>

#include "probes/devices/sysfs/rdma_ports.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

constexpr Metric port_bytes{"sanity_port_bytes_total", "Traffic of an RDMA port or a network interface.", true};
constexpr Metric port_errors{"sanity_port_errors_total", "A port's error counters, by the kernel's names."};

struct PortCounter {
  const char* file;
  const char* direction;  // none for errors
  double scale = 1;
};

// Each read is a command to the adapter's firmware, so these are few. InfiniBand counts words; EFA has the next two.
constexpr auto port_counters = std::to_array<PortCounter>({{"counters/port_xmit_data", "transmit", 4},
                                                           {"counters/port_rcv_data", "receive", 4},
                                                           {"hw_counters/tx_bytes", "transmit"},
                                                           {"hw_counters/rx_bytes", "receive"},
                                                           {"counters/link_downed"},
                                                           {"counters/link_error_recovery"},
                                                           {"counters/symbol_error"},
                                                           {"counters/port_rcv_errors"},
                                                           {"counters/port_xmit_discards"}});

void add_port(Metrics& metrics, const probes::RdmaPort& port) {
  const std::string& name = port.name;
  const bool active = port.is_active();
  metrics.add({"sanity_port_up", "1 if the RDMA port is active."}, active, {{"port", name}});
  if (!active) return;
  if (const double gbps = port.gbps(); gbps > 0) {
    metrics.add({"sanity_port_rate_bytes_per_second", "The RDMA port's line rate."}, gbps * 1e9 / 8, {{"port", name}});
  }
  std::set<std::string_view> directions;
  for (const PortCounter& counter : port_counters) {
    if (counter.direction && directions.contains(counter.direction)) continue;
    const auto count = number_in(port.folder / counter.file);
    if (!count) continue;
    const double value = static_cast<double>(*count) * counter.scale;
    if (counter.direction) {
      directions.insert(counter.direction);
      metrics.add(port_bytes, value, {{"port", name}, {"direction", counter.direction}});
    } else {
      metrics.add(port_errors, value, {{"port", name}, {"kind", fs::path(counter.file).filename()}});
    }
  }
}

// Containers' interfaces come and go with jobs, and a bond would count its members' traffic again.
void add_interfaces(Metrics& metrics, const fs::path& root) {
  std::ifstream table(root / "proc/net/dev");
  for (std::string line; std::getline(table, line);) {
    const auto words = split(line, ": ");
    if (words.size() != 17 || words[0] == "lo" || line.find('|') != std::string::npos) continue;
    const std::string& name = words[0];
    if (std::error_code ignored; fs::exists(root / "sys/devices/virtual/net" / name, ignored)) continue;
    // IP over InfiniBand is in its port's counters already.
    if (number_in(root / "sys/class/net" / name / "type") != ARPHRD_INFINIBAND) {
      metrics.add(port_bytes, std::stod(words[1]), {{"port", name}, {"direction", "receive"}});
      metrics.add(port_bytes, std::stod(words[9]), {{"port", name}, {"direction", "transmit"}});
    }
    metrics.add(port_errors, std::stod(words[3]), {{"port", name}, {"kind", "rx_errors"}});
    metrics.add(port_errors, std::stod(words[11]), {{"port", name}, {"kind", "tx_errors"}});
  }
}

}  // namespace

Source port_source(const ExporterContext& context) {
  return [&context](Metrics& metrics) {
    for (const probes::RdmaPort& port : probes::rdma_ports(context.config.sysroot)) add_port(metrics, port);
    add_interfaces(metrics, context.config.sysroot);
  };
}

}  // namespace sanity::monitor
