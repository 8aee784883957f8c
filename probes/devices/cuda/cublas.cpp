#include "probes/devices/cuda/cublas.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <fmt/format.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

void* open_cublas(int major) {
  return dlopen(fmt::format("libcublasLt.so.{}", major).c_str(), RTLD_LAZY | RTLD_LOCAL);
}

void* open_cublas_that_suits_driver() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  for (const int major : {SANITY_CUBLAS_MAJORS}) {
    // One that is too new for the driver loads, and then fails as if the GPU were at fault.
    if (major != CUBLAS_VER_MAJOR && driver < major * 1000) continue;
    if (void* library = open_cublas(major)) return library;
  }
  return nullptr;
}

}  // namespace

void preload_cublas() {
  open_cublas(CUBLAS_VER_MAJOR);
}

void* find_cublas_symbol(const char* name) {
  static void* const library = open_cublas_that_suits_driver();
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    throw ProbeFailure(Outcome::checker_error, fmt::format("cannot load libcublasLt.so.{}", CUBLAS_VER_MAJOR));
  }
  return symbol;
}

}  // namespace sanity::probes
