// What a process has mapped, as /proc/PID/maps lists it.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/text.hpp"

namespace sanity::daemon {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  bool executable = false;
  std::string path;  // or "[vdso]" and the like; empty for plain memory
};

// In the order of their addresses.
using MemoryMap = std::vector<Mapping>;

// Empty if the process has gone.
MemoryMap read_memory_map(const fs::path& task);

// As much of it as can be read. A device's memory is never touched.
std::string copy_memory(pid_t tid, std::uint64_t start, std::size_t bytes);

}  // namespace sanity::daemon
