#include "probes/devices/nvml/library.hpp"

#include <dlfcn.h>

namespace sanity::probes::nvml {

void* find_symbol(const char* name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

nvmlReturn_t start() {
  static const nvmlReturn_t status = [] {
    auto* init = reinterpret_cast<decltype(nvmlInit_v2)*>(find_symbol("nvmlInit_v2"));
    return init != nullptr ? init() : NVML_ERROR_LIBRARY_NOT_FOUND;
  }();
  return status;
}

std::string describe(nvmlReturn_t status) {
  if (status == NVML_ERROR_LIBRARY_NOT_FOUND) return "cannot load libnvidia-ml.so.1";
  auto* text = reinterpret_cast<decltype(nvmlErrorString)*>(find_symbol("nvmlErrorString"));
  return text != nullptr ? text(status) : "error " + std::to_string(status);
}

}  // namespace sanity::probes::nvml
