#pragma once

#include <nvml.h>

#include <cstdint>
#include <string>

// A stand-in for libnvidia-ml.so.1: eight healthy GPUs, unless the file `nvml.script` beside the library says
// otherwise. Its lines are "KEY NUMBER" for all GPUs or "GPU.KEY NUMBER" for one. A key is a quantity; or a function's
// name, or `status` for every function, with the code to return, where -1 is never to return.
namespace stand_in {

// Like NVML, the stand-in counts only the GPUs that it lists; a script counts all eight.
constexpr int slots = 8;
constexpr int whole_node = -1;

std::int64_t value(int gpu, const std::string& key, std::int64_t healthy = 0);
nvmlReturn_t status(int gpu, const char* function);

// The number in the file `nvml.event`, which is then removed; 0 if there is no such file.
std::int64_t take_event();

nvmlDevice_t handle_of(int gpu);
int gpu_of(nvmlDevice_t handle);

template <typename Number>
nvmlReturn_t give(nvmlDevice_t handle, const char* function, Number* out, const std::string& key,
                  std::int64_t healthy = 0) {
  *out = static_cast<Number>(value(gpu_of(handle), key, healthy));
  return status(gpu_of(handle), function);
}

nvmlReturn_t give_text(nvmlDevice_t handle, const char* function, char* out, unsigned size, const std::string& text);
nvmlReturn_t give_clock_reasons(nvmlDevice_t handle, const char* function, unsigned long long* reasons);

}  // namespace stand_in
