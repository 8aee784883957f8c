// NCCL has no call that tells which network it chose, and says so only in its log. This keeps the log in memory.
#pragma once

#include "probes/checks/communication/exchanger.hpp"

namespace sanity::probes {

class NcclTransport {
 public:
  // Sets the environment, so it must come before any thread and any call of NCCL.
  NcclTransport();

  TransportNames read() const;

 private:
  std::string log_;
};

}  // namespace sanity::probes
