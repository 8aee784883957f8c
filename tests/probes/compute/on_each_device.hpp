#pragma once

#include <gtest/gtest.h>

#include "tests/support/worker_process.hpp"

namespace sanity::probes {

inline bool can_run_on_gpu(const std::string& program) {
  return std::filesystem::exists("/dev/nvidiactl") && std::filesystem::exists(worker_path(program));
}

// For behaviour that the CPU and GPUs share. Instances on a GPU have "Gpu" in their name, which labels them in CTest.
class OnEachDevice : public testing::TestWithParam<DeviceKind> {
 protected:
  explicit OnEachDevice(const std::string& family) : program(family + "-" + std::string(name_of(GetParam()))) {}

  void SetUp() override {
    if (on_gpu() && !can_run_on_gpu(program)) GTEST_SKIP() << "needs a GPU and " << program;
  }

  static bool on_gpu() { return GetParam() == DeviceKind::cuda; }
  // Each run on a GPU costs a context.
  static std::uint64_t seeds() { return on_gpu() ? 2 : 40; }

  std::string program;
};

}  // namespace sanity::probes
