#include "probes/checks/communication/nccl_transport.hpp"

#include <nccl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <fstream>

#include <fmt/core.h>

namespace sanity::probes {

NcclTransport::NcclTransport() {
  // A site that asks for a log of its own keeps it. One in memory is an outer worker's.
  constexpr std::string_view in_memory = "/proc/self/fd/";
  const char* chosen = std::getenv("NCCL_DEBUG_FILE");
  if (chosen != nullptr && !std::string_view(chosen).starts_with(in_memory)) return;
  log_ = fmt::format("{}{}", in_memory, memfd_create("nccl-log", MFD_CLOEXEC));
  setenv("NCCL_DEBUG_FILE", log_.c_str(), 1);
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", "INIT", 1);
}

TransportNames NcclTransport::read() const {
  int version = 0;
  ncclGetVersion(&version);
  TransportNames found{fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100), ""};
  constexpr std::string_view marker = "Using network ";
  std::ifstream log(log_);
  for (std::string line; found.network.empty() && std::getline(log, line);) {
    if (const auto at = line.find(marker); at != std::string::npos)
      found.network = printable(trim(line.substr(at + marker.size())), 40);
  }
  return found;
}

}  // namespace sanity::probes
