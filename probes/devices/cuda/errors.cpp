#include "probes/devices/cuda/errors.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

// Our kernels are known to be good, so what would be a bug in a job is the device's doing here. Whatever is not
// listed (no memory, a busy or exclusive GPU, no driver or the wrong one, an unknown error) must never drain a node.
constexpr std::array device_faults = {
    cudaErrorECCUncorrectable,    cudaErrorNvlinkUncorrectable, cudaErrorLaunchFailure,
    cudaErrorIllegalAddress,      cudaErrorIllegalInstruction,  cudaErrorMisalignedAddress,
    cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,           cudaErrorHardwareStackError,
};

}  // namespace

Outcome blame(cudaError_t error) {
  if (error == cudaErrorSystemNotReady) return Outcome::not_ready;
  return std::ranges::count(device_faults, error) > 0 ? Outcome::device_error : Outcome::checker_error;
}

void require(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return;
  // Otherwise the next check's first launch would report this error again.
  cudaGetLastError();
  const char* what =
      error == cudaErrorSystemNotReady ? "Fabric Manager is not running (CUDA error 802)" : cudaGetErrorString(error);
  throw ProbeFailure(blame(error), fmt::format("{} in {}", what, doing));
}

void fail_in_library(std::string_view error, std::string_view doing) {
  const cudaError_t state = cudaStreamQuery(nullptr);
  if (blame(state) == Outcome::device_error) require(state, doing);
  throw ProbeFailure(Outcome::checker_error, fmt::format("{} in {}", error, doing));
}

}  // namespace sanity::probes
