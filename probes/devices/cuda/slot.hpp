#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace sanity::probes {

// "slot_generation" and "slot_width": the most that the port above a PCI device can do. Empty in a virtual machine,
// whose ports are made up.
std::map<std::string, std::int64_t> read_slot(const std::filesystem::path& sysroot, const std::string& bus_id);

}  // namespace sanity::probes
