// GPU memory to which failed work is moved. Where there is none left, the failure stands without that test.
#pragma once

#include <vector>

#include "probes/devices/cuda/resources.hpp"

namespace sanity::probes {

class SpareMemory {
 public:
  // Null once it has run out.
  void* take(std::size_t bytes) {
    void* memory = nullptr;
    if (cudaMalloc(&memory, bytes) == cudaSuccess) return taken_.emplace_back(memory).get();
    cudaGetLastError();
    ran_out_ = true;
    return nullptr;
  }

  bool ran_out() const { return ran_out_; }

 private:
  std::vector<Owned<void*, cudaFree>> taken_;
  bool ran_out_ = false;
};

}  // namespace sanity::probes
