#include "probes/checks/communication/nccl_transport.hpp"

#include <nccl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <fstream>

#include <fmt/format.h>

#include "probes/checks/communication/nccl_log.hpp"

namespace sanity::probes {

NcclTransport::NcclTransport() {
  // A site that asks for a log of its own keeps it. One in memory is an outer worker's.
  if (std::getenv("NCCL_DEBUG_FILE") != nullptr && nccl_log_file().empty()) return;
  log_ = fmt::format("{}{}", nccl_log_in_memory, memfd_create("nccl-log", MFD_CLOEXEC));
  setenv("NCCL_DEBUG_FILE", log_.c_str(), 1);
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", "INIT", 1);
}

TransportNames NcclTransport::read() const {
  int version = 0;
  ncclGetVersion(&version);
  return {fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100),
          read_nccl_log(std::ifstream(log_)).network};
}

}  // namespace sanity::probes
