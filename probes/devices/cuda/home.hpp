// The GPU on which a resource was made. CUDA puts up with some calls on the wrong device, and where one GPU stands for
// several it puts up with all of them, so we keep count ourselves.
#pragma once

#include <stdexcept>

#include <fmt/format.h>

namespace sanity::probes {

// The position of the calling thread's GPU. Only Gpu::make_current sets it.
inline thread_local int current_gpu = -1;

class Home {
 public:
  Home() = default;
  explicit Home(int position) : position_(position) {}

  // Throws std::logic_error, which is the checker's error and never the GPU's.
  void require_current(const char* resource) const {
    if (position_ == current_gpu) return;
    throw std::logic_error(
        fmt::format("{} of GPU {} was used while GPU {} was current", resource, position_, current_gpu));
  }

 private:
  int position_ = current_gpu;
};

}  // namespace sanity::probes
