#include <gtest/gtest.h>

#include "probes/devices/cuda/errors.hpp"

namespace sanity::probes {
namespace {

TEST(CudaErrors, FaultsOfKnownGoodKernelsAreTheDevices) {
  for (const auto error : {cudaErrorECCUncorrectable, cudaErrorLaunchFailure, cudaErrorIllegalAddress}) {
    EXPECT_EQ(blame(error), Outcome::device_error) << cudaGetErrorName(error);
  }
}

TEST(CudaErrors, TroubleWithTheSurroundingsNeverBlamesTheDevice) {
  for (const auto error : {cudaErrorMemoryAllocation, cudaErrorDevicesUnavailable, cudaErrorInsufficientDriver,
                           cudaErrorSystemDriverMismatch, cudaErrorNoDevice, cudaErrorUnknown}) {
    EXPECT_EQ(blame(error), Outcome::checker_error) << cudaGetErrorName(error);
  }
}

}  // namespace
}  // namespace sanity::probes
