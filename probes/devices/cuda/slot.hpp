// What a GPU's PCIe slot can do.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/text.hpp"

namespace sanity::probes {

// "slot_generation" and "slot_width": the most that the port above a PCI device can do. Empty in a virtual machine,
// whose ports are made up.
std::map<std::string, std::int64_t> read_slot(const fs::path& sysroot, const std::string& bus_id);

}  // namespace sanity::probes
