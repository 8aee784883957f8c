#include "daemon/signs/memory_map.hpp"

#include <sys/uio.h>

#include <fstream>
#include <sstream>

namespace sanity::daemon {

MemoryMap read_memory_map(const fs::path& task) {
  MemoryMap map;
  std::ifstream file(task / "maps");
  for (std::string line; std::getline(file, line);) {
    Mapping mapping;
    char dash = 0;
    std::string rights;
    std::string device;
    std::string inode;
    std::istringstream fields(line);
    if (!(fields >> std::hex >> mapping.start >> dash >> mapping.end >> rights >> mapping.offset >> device >> inode))
      continue;
    mapping.executable = rights.find('x') != std::string::npos;
    std::getline(fields >> std::ws, mapping.path);
    map.push_back(std::move(mapping));
  }
  return map;
}

std::string copy_memory(pid_t tid, std::uint64_t start, std::size_t bytes) {
  std::string copy(bytes, '\0');
  const iovec ours{copy.data(), bytes};
  const iovec theirs{reinterpret_cast<void*>(start), bytes};  // NOLINT(performance-no-int-to-ptr)
  copy.resize(std::max<ssize_t>(0, process_vm_readv(tid, &ours, 1, &theirs, 1, 0)));
  return copy;
}

}  // namespace sanity::daemon
