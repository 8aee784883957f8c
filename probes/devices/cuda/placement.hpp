// Holds the calling thread, and so the memory that it pins, to those of its CPUs that are near a PCI device.
// If it may use none of them, or the kernel does not say which they are, the thread stays as it is.
#pragma once

#include <string>

#include "base/text.hpp"

namespace sanity::probes {

void move_near(const fs::path& sysroot, const std::string& bus_id);

}  // namespace sanity::probes
