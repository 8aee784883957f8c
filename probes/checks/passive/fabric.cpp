#include "probes/checks/passive/checks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <future>

#include "probes/devices/sysfs/rdma_ports.hpp"

namespace sanity::probes {
namespace {

// Only what the rules judge is read.
constexpr std::array counters = {"link_downed",     "link_error_recovery",         "symbol_error",
                                 "port_rcv_errors", "local_link_integrity_errors", "excessive_buffer_overrun_errors"};

// "4: ACTIVE" is ACTIVE.
void read_word(const fs::path& port, const std::string& name, Reading& reading) {
  const std::string line = first_line(port / name);
  const std::string word = printable(trim(std::string_view(line).substr(line.find(':') + 1)), 40);
  if (!word.empty()) reading.facts[name] = word;
}

// A RoCE port's flaps are counted by its Ethernet interface.
void read_carrier(const RdmaPort& port, Reading& reading) {
  const std::string interface = first_line(port.folder / "gid_attrs/ndevs/0");
  if (interface.empty()) return;
  if (const auto count = number_in(port.adapter / "device/net" / interface / "carrier_down_count")) {
    reading.numbers["link_downed"] = *count;
  }
}

// From the B200 on, NVSwitches are managed through InfiniBand functions that only their product data tells apart.
// That data is slow to read, so it is read once, and only for a port as slow as theirs.
bool manages_nvswitch(const fs::path& adapter, const Reading& reading, const Readings& remembered) {
  const auto known = std::ranges::find(remembered, reading.subject, &Reading::subject);
  if (known != remembered.end()) return known->numbers.contains("management");
  const auto rate = reading.numbers.find("rate_mbps");
  if (rate == reading.numbers.end() || rate->second > 100'000) return false;
  std::string data(1024, '\0');
  std::ifstream(adapter / "device/vpd", std::ios::binary).read(data.data(), std::ssize(data));
  return data.find("SW_MNG") != std::string::npos;
}

Reading read_port(const RdmaPort& port, Reading reading, const Readings& remembered) {
  for (const char* name : {"state", "phys_state", "link_layer"}) read_word(port.folder, name, reading);
  std::error_code ignored;
  if (fs::is_symlink(port.adapter / "device/physfn", ignored)) reading.numbers["virtual"] = 1;
  const auto says = [&](const char* name, std::string_view start) {
    return reading.facts.contains(name) && reading.facts.at(name).starts_with(start);
  };
  if (!says("state", "ACTIVE")) return reading;
  if (const double gbps = port.gbps(); gbps > 0 && gbps < 1e6) reading.numbers["rate_mbps"] = std::llround(gbps * 1000);
  if (says("link_layer", "InfiniBand") && manages_nvswitch(port.adapter, reading, remembered)) {
    reading.numbers["management"] = 1;
    return reading;
  }
  for (const char* name : counters) {
    if (const auto count = port.counter(name)) reading.numbers[name] = *count;
  }
  if (says("link_layer", "Ethernet")) read_carrier(port, reading);
  return reading;
}

bool is_expected(const std::string& port, const WorkOrder& order) {
  const auto known = std::ranges::find(order.remembered, port, &Reading::subject);
  return std::ranges::count(order.site.expect.ports, port) > 0 ||
         (known != order.remembered.end() && !known->numbers.contains("management"));
}

}  // namespace

void check_fabric(Probe& probe, const WorkOrder& order) {
  probe.on_host("the list of RDMA ports");
  const std::string boot = boot_id(order.sysroot);
  std::vector<std::pair<std::string, std::future<Reading>>> ports;
  for (const RdmaPort& port : rdma_ports(order.sysroot)) {
    const Reading blank{port.name, {}, {{"boot", boot}}};
    ports.emplace_back(port.name, std::async(std::launch::async, read_port, port, blank, std::cref(order.remembered)));
  }
  if (ports.empty() && order.site.expect.ports.empty() && order.remembered.empty()) {
    probe.not_applicable("this node has no RDMA device");
    return;
  }
  for (auto& [name, reading] : ports) {
    // An adapter that nobody uses may be wedged without harm.
    if (is_expected(name, order)) {
      probe.on_device("the reading of " + name);
    } else {
      probe.on_host("the reading of " + name);
    }
    probe.result.readings.push_back(reading.get());
  }
  probe.verified();
}

}  // namespace sanity::probes
